//! The flags that set up a corrector, for `correct` and `serve` alike.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use emend_engine::{Device, Precision};
use emend_infer::{Corrector, Parser, RerankerFile, Search};
use emend_models::{DEFAULT_MODEL, DEFAULT_PARSER, DEFAULT_SYNGEC, Pretrained};
use emend_text::language::Language;
use emend_text::review::Thresholds;
use emend_text::segment::{Layout, Mode};

use crate::options::{ModelOptions, misuse, note};

#[derive(clap::Args)]
pub struct CorrectorOptions {
    /// Beam width; 1 is greedy [default: the re-ranker's, or the number of candidates]
    #[arg(long, value_name = "N")]
    beam: Option<NonZeroUsize>,
    /// Sentences to decode together; the output does not depend on it
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// Do not use the source as a speculative draft; the output does not depend on it
    #[arg(long)]
    no_draft: bool,
    /// Parse each sentence first, and correct it with the built-in SynGEC model
    #[arg(long)]
    syntax: bool,
    /// Choose among the beam's hypotheses with this reranker.toml
    #[arg(long, value_name = "FILE")]
    rerank: Option<PathBuf>,
    /// The model's own output: no edit filtering, no protected spans
    #[arg(long)]
    plain: bool,
    /// Drop edits with less confidence than this, from 0 to 1 [default: by kind of edit]
    #[arg(long, value_name = "P", value_parser = probability, conflicts_with = "plain")]
    threshold: Option<f32>,
    /// The parser that gives edits their error types: gopar, a folder or a hub name
    #[arg(long, value_name = "NAME|DIR")]
    parser: Option<String>,
    #[command(flatten)]
    model: ModelOptions,
}

fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("expected a number from 0 to 1")
}

impl CorrectorOptions {
    /// Reads the re-ranker, and refuses a search that cannot give `nbest` candidates.
    pub fn settle(&mut self, nbest: NonZeroUsize) -> Result<Option<RerankerFile>> {
        let reranker = self.adopt_reranker()?;
        let search = self.search(nbest);
        // A re-ranker adds the source and respellings to the beam's hypotheses.
        if search.nbest > search.beam && reranker.is_none() {
            misuse("--nbest cannot be larger than --beam");
        }
        Search { nbest: 1, ..search }.check().unwrap_or_else(|error| misuse(error));
        Ok(reranker)
    }

    /// Takes what the re-ranker was tuned with for the flags that are not given.
    fn adopt_reranker(&mut self) -> Result<Option<RerankerFile>> {
        let Some(path) = &self.rerank else { return Ok(None) };
        let file = RerankerFile::read(path)?;
        self.beam = self.beam.or(NonZeroUsize::new(file.beam));
        if !self.plain {
            self.threshold = self.threshold.or(file.threshold.map(|least| least as f32));
        }
        if file.plain != self.plain {
            let with = if file.plain { "with" } else { "without" };
            note(format_args!("the re-ranker was tuned {with} --plain"));
        }
        Ok(Some(file))
    }

    fn search(&self, nbest: NonZeroUsize) -> Search {
        Search {
            beam: self.beam.unwrap_or(nbest).get(),
            nbest: nbest.get(),
            batch_size: self.batch_size.map(NonZeroUsize::get),
            draft: !self.no_draft,
        }
    }

    /// Loads the corrector and, if one of its language `wants_parser`, the parser to go with it.
    pub fn load(
        &self,
        reranker: Option<RerankerFile>,
        layout: Layout,
        nbest: NonZeroUsize,
        wants_parser: impl Fn(Language) -> bool,
    ) -> Result<(Corrector, Option<Parser>)> {
        self.model.load(|models, device, precision| {
            let mut models = models.to_vec();
            for model in models.iter_mut().filter(|model| self.syntax && **model == DEFAULT_MODEL) {
                *model = DEFAULT_SYNGEC;
            }
            let generator = self.model.open_generator(&models, device, precision)?;
            ensure!(
                !self.syntax || generator.has_syntax(),
                "{} has no DepGCN, which --syntax needs",
                models.join(" + ")
            );
            let language = generator.language();
            let corrector = Corrector {
                rewriter: generator,
                mode: Mode { layout, plain: self.plain },
                search: self.search(nbest),
                thresholds: self.threshold.map_or_else(Thresholds::default, Thresholds::uniform),
                reranker: reranker.as_ref().map(|file| file.load(device, precision)).transpose()?,
            };
            let parser = match wants_parser(language) {
                true => self.load_parser(models[0], language, device, precision)?,
                false => None,
            };
            Ok((corrector, parser))
        })
    }

    /// The built-in parser stands in for a named one only if it shares the `corrector`'s base
    /// model, so that types never cause a second download.
    fn load_parser(
        &self,
        corrector: &str,
        language: Language,
        device: &Device,
        precision: Precision,
    ) -> Result<Option<Parser>> {
        let name = match &self.parser {
            Some(name) => name,
            None if !language.is_english() => return Ok(None),
            None if Pretrained::open(corrector, None)?.has_default_base()? => DEFAULT_PARSER,
            None => {
                note(format_args!(
                    "every edit's category is OTHER; for ERRANT's, add --parser {DEFAULT_PARSER}"
                ));
                return Ok(None);
            }
        };
        Parser::load(name, device, precision).map(Some)
    }
}
