//! A test set in memory, and a model's result on it. Outputs are kept in the run's `tests` folder.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use emend_engine::Device;
use emend_infer::{Generator, Parser, Relations, Search};
use emend_models::{DEFAULT_PARSER, atomic};
use emend_text::cherrant::{self, Tables, mucgec};
use emend_text::errant::{Analyses, Versions};
use emend_text::score::errant::{self, Criterion};
use emend_text::score::{ged, gleu, maxmatch};
use emend_text::{lines, m2};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::row::{Mark, Score};
use super::{News, decode, digest};
use crate::Recipe;
use crate::recipe::{Kind, TestSet};

pub(super) struct Exam {
    pub name: String,
    pub kind: Kind,
    file_stem: String,
    is_half: bool,
    search: Search,
    pub sources: Vec<String>,
    answers: Answers,
}

enum Answers {
    MaxMatch(Vec<m2::Sentence>),
    Errant { gold: Vec<m2::Sentence>, parser: String },
    Cherrant(cherrant::Gold),
    Gleu(Vec<Vec<String>>),
    Detection(Vec<ged::Marks>),
    Bea19,
    Mucgec { ids: Vec<String> },
}

/// Scores the model in `folder` on each exam.
pub(super) fn sit(
    exams: &[Exam],
    folder: &Path,
    device: &Device,
    tell: &mut dyn FnMut(News),
) -> Result<Vec<Mark>> {
    let candidate = Candidate { folder, digest: digest::of_model(folder)?, device };
    let mark =
        |exam: &Exam| exam.mark(&candidate, tell).with_context(|| format!("test `{}`", exam.name));
    exams.iter().map(mark).collect()
}

struct Candidate<'a> {
    folder: &'a Path,
    digest: String,
    device: &'a Device,
}

impl Candidate<'_> {
    /// What `make` gives, unless this model has made it from the same `inputs` before.
    fn kept(&self, inputs: &[&str], make: impl FnOnce() -> Result<String>) -> Result<String> {
        let key = digest::of_text(&format!("{} {inputs:?}", self.digest));
        let path = self.folder.join("tests/cache").join(key);
        if !path.exists() {
            atomic::write_bytes(&path, make()?.as_bytes())?;
        }
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

impl Exam {
    pub fn read(recipe: &Recipe, test: &TestSet) -> Result<Self> {
        let (sources, answers) =
            read(recipe, test).with_context(|| format!("test `{}`", test.name))?;
        let (name, file_stem) = (test.name.clone(), test.file_stem());
        let (kind, is_half) = (test.kind, test.split.is_some());
        Ok(Self { name, kind, file_stem, is_half, search: test.search(), sources, answers })
    }

    /// The parser that scoring needs.
    pub fn parser(&self) -> Option<&str> {
        if let Answers::Errant { parser, .. } = &self.answers { Some(parser) } else { None }
    }

    /// The annotated sentences of a set that MaxMatch or ERRANT scores.
    pub fn gold(&self) -> Option<&[m2::Sentence]> {
        match &self.answers {
            Answers::MaxMatch(gold) | Answers::Errant { gold, .. } => Some(gold),
            _ => None,
        }
    }

    /// Scores the `outputs` of one of the systems in `folder`.
    pub fn mark_system(
        &self,
        system: &str,
        outputs: &[String],
        folder: &Path,
        device: &Device,
    ) -> Result<Mark> {
        let stem = format!("{}.{}", self.file_stem, TestSet::stem_of(system));
        let candidate = Candidate { folder, digest: String::new(), device };
        self.grade(outputs.join("\n") + "\n", &stem, &candidate)
    }

    fn mark(&self, candidate: &Candidate, tell: &mut dyn FnMut(News)) -> Result<Mark> {
        let sources = self.sources.join("\n");
        let output = candidate.kept(&[&sources, &self.search.beam.to_string()], || {
            tell(News::Testing { name: &self.name, sentences: self.sources.len() });
            self.answer(candidate)
        })?;
        self.grade(output, &self.file_stem, candidate)
    }

    fn grade(&self, output: String, stem: &str, candidate: &Candidate) -> Result<Mark> {
        if let Some(gold) = self.gold().filter(|_| self.is_half) {
            // `emend score` needs this half as a file, to compare two systems on it.
            let path = candidate.folder.join(format!("tests/{}.gold.m2", self.file_stem));
            atomic::write(&path, |file| {
                Ok(gold.iter().try_for_each(|one| write!(file, "{one}"))?)
            })?;
        }
        let sources = self.sources.join("\n");
        let outputs: Vec<String> = output.lines().map(str::to_owned).collect();
        let save = |extension: &str, contents: &[u8]| -> Result<PathBuf> {
            let path = candidate.folder.join(format!("tests/{stem}.{extension}"));
            atomic::write_bytes(&path, contents).map(|()| path)
        };
        let mut file = save("txt", output.as_bytes())?;
        let score = match &self.answers {
            Answers::MaxMatch(gold) => Score::Counts(maxmatch::score(&outputs, gold)?),
            Answers::Gleu(references) => {
                Score::Gleu(gleu::score(&outputs, &self.sources, references)?)
            }
            Answers::Cherrant(gold) => Score::Counts(gold.score(&outputs, &file)?.total),
            Answers::Detection(gold) => Score::Counts(ged::score(&ged::read(&file)?, gold)?),
            Answers::Errant { gold, parser } => {
                let inputs = [&sources, &output, &digest::of_model(Path::new(parser))?];
                let pairs = sources.split('\n').zip(output.lines());
                let extract = || Ok(extract_edits(pairs, parser, candidate.device)?.concat());
                file =
                    save("m2", candidate.kept(&inputs.map(String::as_str), extract)?.as_bytes())?;
                Score::Counts(errant::score(&m2::read(&file)?, gold, Criterion::Correction)?.total)
            }
            Answers::Bea19 => {
                file = save("zip", &zipped("ABCN.test.bea19.txt", &output)?)?;
                Score::Blind
            }
            Answers::Mucgec { ids } => {
                let rows = ids.iter().zip(&self.sources).zip(&outputs);
                let rows = rows.map(|((id, source), output)| format!("{id}\t{source}\t{output}\n"));
                file = save("zip", &zipped("MuCGEC_test.txt", &rows.collect::<String>())?)?;
                Score::Blind
            }
        };
        Ok(Mark { score, file })
    }

    /// The model's output for the whole set.
    fn answer(&self, Candidate { folder, device, .. }: &Candidate) -> Result<String> {
        // A bare folder name could be mistaken for a built-in model's.
        let model = Path::new(".").join(folder).display().to_string();
        let (precision, search) = (device.inference_precision(), self.search.clone());
        let generator = || Generator::load(&model, device, precision);
        let outputs = match self.answers {
            Answers::Detection(_) => {
                return decode::detect(&Parser::load(&model, device, precision)?, &self.sources);
            }
            Answers::Cherrant(_) | Answers::Mucgec { .. } => {
                decode::chinese(generator()?, search, &self.sources)?
            }
            _ => decode::english(generator()?, search, &self.sources)?,
        };
        Ok(outputs.join("\n") + "\n")
    }
}

/// ERRANT's edits from each source to its output, as blocks of M2.
pub(super) fn extract_edits<'a>(
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
    parser: &str,
    device: &Device,
) -> Result<Vec<String>> {
    let parser = Parser::load(parser, device, device.inference_precision())?;
    let versions = |(source, output): (&str, &str)| Versions {
        source: source.to_owned(),
        targets: [(0, output.to_owned())].into(),
    };
    let versions: Vec<Versions> = pairs.map(versions).collect();
    let parse = |trees: &mut _| parser.parse(trees, Relations::Ordinary);
    let analyses = Analyses::new(versions.iter().flat_map(Versions::to_parse), parse)?;
    versions.iter().map(|versions| Ok(versions.to_m2(&analyses)?.to_string())).collect()
}

/// The test's source sentences and answers.
fn read(recipe: &Recipe, test: &TestSet) -> Result<(Vec<String>, Answers)> {
    let file = test.gold.as_ref().or(test.source.as_ref()).context("it names no file")?;
    let path = &recipe.locate_path(file);
    let lines = lines::trim_end(&lines::read(path)?).to_vec();
    ensure!(!lines.is_empty(), "{} has no sentences", path.display());
    Ok(match test.kind {
        Kind::M2 | Kind::Errant => {
            let gold = match (m2::read(path)?, &test.split) {
                (all, Some(split)) => split.of(all).with_context(|| path.display().to_string())?,
                (all, None) => all,
            };
            let parser = test.parser.as_deref().unwrap_or(DEFAULT_PARSER).to_owned();
            match (m2_sources(&gold), test.kind) {
                (sources, Kind::M2) => (sources, Answers::MaxMatch(gold)),
                (sources, _) => (sources, Answers::Errant { gold, parser }),
            }
        }
        Kind::Cherrant => {
            let tables =
                test.tables.as_ref().map(|folder| Tables::load(&recipe.locate_path(folder)));
            let gold = cherrant::Gold::read(path, tables.transpose()?.unwrap_or_default())?;
            (gold.sources().collect(), Answers::Cherrant(gold))
        }
        Kind::Gleu => {
            let references = test.refs.iter().map(|path| lines::read(&recipe.locate_path(path)));
            let references = references.collect::<Result<Vec<_>, _>>()?;
            // Scoring the source itself tries the line counts.
            gleu::score(&lines, &lines, &references)?;
            (lines, Answers::Gleu(references))
        }
        Kind::Ged => {
            let gold = ged::read(path)?;
            let mut sources = match m2::is_m2(&lines) {
                true => m2_sources(&m2::read(path)?),
                false => labelled_sources(&lines),
            };
            sources.retain(|source| !source.is_empty());
            let lengths = sources.iter().map(|source| source.split_whitespace().count());
            let agrees = lengths.eq(gold.iter().map(|marks| marks.tokens));
            ensure!(
                agrees && lines.iter().all(|line| line.split('\t').count() < 10),
                "{} must be M2, or tokens with c or i",
                path.display()
            );
            (sources, Answers::Detection(gold))
        }
        Kind::Bea19 => (lines, Answers::Bea19),
        Kind::Mucgec => {
            let rows = mucgec::parse(&lines, path)?;
            let (ids, sources) = rows.into_iter().map(|row| (row.id, row.source)).unzip();
            (sources, Answers::Mucgec { ids })
        }
    })
}

fn m2_sources(gold: &[m2::Sentence]) -> Vec<String> {
    gold.iter().map(|sentence| sentence.tokens.join(" ")).collect()
}

/// The sentences of a file with a token and its label on each line. Such files escape quotes.
fn labelled_sources(lines: &[String]) -> Vec<String> {
    let sentence = |lines: &[String]| {
        let tokens = lines.iter().filter_map(|line| line.split_whitespace().next());
        Vec::from_iter(tokens).join(" ").replace("\\\"", "\"")
    };
    lines.split(|line| line.trim().is_empty()).map(sentence).collect()
}

/// Both sites want a zip archive of one text file.
fn zipped(name: &str, text: &str) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, SimpleFileOptions::default())?;
    archive.write_all(text.as_bytes())?;
    Ok(archive.finish()?.into_inner())
}
