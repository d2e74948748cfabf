//! Words in; their tree, tags and lemmas out.

mod annotate;

use std::ops::Range;

use anyhow::{Context, Error, Result, ensure};
use emend_engine::{Device, Precision};
use emend_models::parser::Sentence;
use emend_models::{
    BiaffineParser, DEFAULT_MODEL, DEFAULT_PARSER, Loader, Pieces, Pretrained, Tuning,
};
use emend_text::language::Language;
use emend_text::tree::{LemmaRule, Tree, Word};

/// Scores take the square of a sentence's length, so a longer one is parsed in parts.
const MOST_WORDS: usize = 1024;
/// UD's relation for an arc of which nothing is known, as between those parts.
const UNKNOWN_RELATION: &str = "dep";
const CPU_BATCH_PIECES: usize = 1024;
const GPU_BATCH_PIECES: usize = 8192;

/// The relations that a parser may choose among. Heads are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relations {
    All,
    /// All but GOPar's S, R and M.
    Ordinary,
}

/// A loaded parser. A sentence's result never depends on the sentences sent with it.
pub struct Parser {
    model: BiaffineParser,
    pieces: Pieces,
    lemma_rules: Vec<LemmaRule>,
    device: Device,
    precision: Precision,
}

/// Words that are parsed together: a whole sentence, unless it is very long.
struct Part<'a> {
    words: &'a mut [Word],
    sentence: Sentence,
    /// Filled in only if they are wanted.
    arc_probabilities: Option<Vec<f32>>,
}

impl Parser {
    /// `model` is a folder, a hub name, or `default` for the built-in GOPar.
    pub fn load(model: &str, device: &Device, precision: Precision) -> Result<Self> {
        device.expect_precision(precision)?;
        let model = if model == DEFAULT_MODEL { DEFAULT_PARSER } else { model };
        let files = Pretrained::open(model, None)?;
        let config = files
            .parser_config()
            .with_context(|| format!("{model} is not a parser: it has no parser.json"))?;
        let mut loader = Loader::new(&files, device, precision, Tuning::Frozen)?;
        let pieces = files.pieces()?;
        let layers = BiaffineParser::load(&mut loader, &files, &pieces, config, 0)?;
        loader.finish()?;
        Self::new(layers, pieces, device, precision).with_context(|| model.to_owned())
    }

    /// Uses a model that is already on the device, such as one that is being trained.
    pub fn new(
        model: BiaffineParser,
        pieces: Pieces,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let rules = model.config().tags.lemma.iter().map(|rule| rule.parse().map_err(Error::msg));
        let lemma_rules = rules.collect::<Result<_>>()?;
        Ok(Self { model, pieces, lemma_rules, device: device.clone(), precision })
    }

    pub fn model(&self) -> &BiaffineParser {
        &self.model
    }

    pub fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    pub fn language(&self) -> Language {
        self.model.config().language()
    }

    /// One sentence of raw text as this parser's tokens, yet to be parsed, and the bytes of each.
    pub fn tokenize(&self, text: &str) -> (Tree, Vec<Range<usize>>) {
        (self.language().tree(text), self.language().tokenize(text))
    }

    /// Sets each word's lemma, tags, head and relation, from the forms alone.
    pub fn parse(&self, trees: &mut [Tree], relations: Relations) -> Result<()> {
        let parts = trees.iter_mut().flat_map(|tree| tree.words.chunks_mut(MOST_WORDS));
        let mut parts: Vec<Part> = parts.map(|words| self.part(words)).collect::<Result<_>>()?;
        self.annotate_in_batches(&mut parts, relations)?;
        trees.iter_mut().for_each(|tree| join_parts(&mut tree.words));
        Ok(())
    }

    /// As [`Parser::parse`], and returns each sentence's softmax of arc scores: a square with a row
    /// for each dependent and a column for each head, the root first in both.
    pub fn parse_with_arcs(
        &self,
        trees: &mut [Tree],
        relations: Relations,
    ) -> Result<Vec<Vec<f32>>> {
        let mut parts = Vec::new();
        for Tree { words, .. } in trees {
            let count = words.len();
            ensure!(count <= MOST_WORDS, "a sentence has {count} words; the limit is {MOST_WORDS}");
            parts.push(Part { arc_probabilities: Some(Vec::new()), ..self.part(words)? });
        }
        self.annotate_in_batches(&mut parts, relations)?;
        Ok(parts.into_iter().filter_map(|part| part.arc_probabilities).collect())
    }

    fn part<'a>(&self, words: &'a mut [Word]) -> Result<Part<'a>> {
        let forms: Vec<&str> = words.iter().map(|word| word.form.as_str()).collect();
        Ok(Part { sentence: Sentence::new(&self.pieces, &forms)?, words, arc_probabilities: None })
    }

    /// Sentences are packed without padding, so sorting them by length would save nothing.
    fn annotate_in_batches(&self, mut waiting: &mut [Part], relations: Relations) -> Result<()> {
        let mut limit = if self.device.is_gpu() { GPU_BATCH_PIECES } else { CPU_BATCH_PIECES };
        while !waiting.is_empty() {
            let mut pieces = 0;
            let fits = |part: &&Part| {
                pieces += part.sentence.pieces() + 1;
                pieces <= limit
            };
            let size = waiting.iter().take_while(fits).count().max(1);
            match self.annotate(&mut waiting[..size], relations) {
                Err(error) if size > 1 && error.is_out_of_memory() => limit /= 2,
                outcome => {
                    outcome?;
                    waiting = &mut waiting[size..];
                }
            }
        }
        Ok(())
    }
}

/// Counts each later part's heads from the sentence's start, and hangs it from the first's root.
fn join_parts(words: &mut [Word]) {
    let root = words.iter().position(|word| word.head == 0).map_or(0, |index| index + 1);
    for (index, word) in words.iter_mut().enumerate().skip(MOST_WORDS) {
        match word.head {
            0 => (word.head, word.relation) = (root, UNKNOWN_RELATION.to_owned()),
            _ => word.head += index / MOST_WORDS * MOST_WORDS,
        }
    }
}
