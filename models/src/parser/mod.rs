//! A biaffine dependency parser (Dozat and Manning, 2017) that also tags and lemmatises.
//!
//! Every tensor here has a row for each sentence's root, then one for each of its words.

mod config;
mod files;
mod words;

use std::ops::Range;

use emend_engine::{
    Activation, Biaffine, LinearOptions, Loss, Pass, Result, SentencePlan, Tensor, Weights,
};

use crate::loader::Start;
use crate::{Loader, Pieces, Pretrained};
pub use config::{Config, Sizes, Tags};
pub(crate) use files::{CONFIG_FILE, Heads, PREFIX, WEIGHTS_FILE};
use words::Reader;
pub use words::Sentence;

/// What each tag's loss counts for, beside the arc's and the relation's.
const TAG_WEIGHT: f32 = 0.5;

/// The right answers for one word, as places in the [`Config`]'s lists. `None` is not trained on.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Gold {
    pub head: u32,
    pub relation: Option<u32>,
    pub tags: Tags<Option<u32>>,
}

struct Affine {
    weights: Weights,
    bias: Tensor,
}

impl Affine {
    fn load(
        loader: &mut Loader,
        name: &str,
        shape: [usize; 2],
        start: Start,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            weights: loader.head_matrix(&format!("{name}.weight"), shape, start)?,
            bias: loader.head_vector(&format!("{name}.bias"), shape[0], Start::ZERO)?,
        })
    }

    fn forward(&self, pass: &mut Pass, x: &Tensor, options: LinearOptions) -> Result<Tensor> {
        pass.linear(x, &self.weights, LinearOptions { bias: Some(&self.bias), ..options })
    }
}

/// Sees each word as a dependent `d` and as a head `h`, for the scores `[d; 1]ᵀ U h`.
struct Scorer {
    dependent: Affine,
    head: Affine,
    /// `U`, whose last row is the bias.
    product: Affine,
}

impl Scorer {
    fn load(
        loader: &mut Loader,
        name: &str,
        [inputs, width, outputs]: [usize; 3],
        seed: u64,
    ) -> anyhow::Result<Self> {
        let mut part =
            |part, shape, start| Affine::load(loader, &format!("{name}.{part}"), shape, start);
        Ok(Self {
            dependent: part("dependent", [width, inputs], Start::Random { seed })?,
            head: part("head", [width, inputs], Start::Random { seed })?,
            product: part("product", [outputs, width], Start::ZERO)?,
        })
    }

    /// `[d; 1]ᵀ U` and `h`. The fused kernels do the rest.
    fn forward(&self, pass: &mut Pass, words: &Tensor) -> Result<[Tensor; 2]> {
        let mut role = |layer: &Affine| {
            let activation = Some(Activation::Gelu);
            let x =
                layer.forward(pass, words, LinearOptions { activation, ..Default::default() })?;
            pass.dropout(&x)
        };
        let (dependents, heads) = (role(&self.dependent)?, role(&self.head)?);
        // As in attention, this keeps the scores' spread the same at any width.
        let scale = (heads.columns() as f32).sqrt().recip();
        let options = LinearOptions { scale, ..Default::default() };
        Ok([self.product.forward(pass, &dependents, options)?, heads])
    }
}

pub struct BiaffineParser {
    config: Config,
    reader: Reader,
    arcs: Scorer,
    relations: Scorer,
    taggers: Tags<Weights>,
}

/// A batch that the encoder has read.
pub struct Reading {
    sentences: SentencePlan,
    words: Tensor,
}

impl Reading {
    fn biaffine<'a>(&'a self, [projected, heads]: &'a [Tensor; 2]) -> Biaffine<'a> {
        Biaffine { sentences: &self.sentences, projected, heads }
    }
}

impl BiaffineParser {
    /// If `files` hold only an encoder, the parser's own layers start afresh from `seed`.
    pub fn load(
        loader: &mut Loader,
        files: &Pretrained,
        pieces: &Pieces,
        config: &Config,
        seed: u64,
    ) -> anyhow::Result<Self> {
        let Sizes { mixed_layers, arc_width, label_width } = config.sizes;
        let encoder = files.encoder(loader)?;
        loader.describe_heads(config);
        let reader = Reader::load(loader, encoder, pieces, mixed_layers)?;
        let (width, label_outputs) = (reader.width(), config.relations.len() * (label_width + 1));
        Ok(Self {
            config: config.clone(),
            reader,
            arcs: Scorer::load(loader, "arcs", [width, arc_width, arc_width], seed)?,
            relations: Scorer::load(loader, "labels", [width, label_width, label_outputs], seed)?,
            taggers: config.tags.try_map(|name, tags| {
                loader.head_matrix(&format!("{name}.weight"), [tags.len(), width], Start::ZERO)
            })?,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Runs the encoder. A sentence that comes alone may be of any length.
    pub fn read(&self, pass: &mut Pass, sentences: &[&Sentence]) -> Result<Reading> {
        let windows_at_once = if sentences.len() == 1 { 4 } else { usize::MAX };
        self.read_by(pass, sentences, windows_at_once)
    }

    fn read_by(&self, pass: &mut Pass, sentences: &[&Sentence], windows: usize) -> Result<Reading> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.rows()).collect();
        let words = self.reader.read(pass, sentences, windows)?;
        Ok(Reading { sentences: pass.device().sentence_plan(&lengths)?, words })
    }

    /// For each sentence in turn, a square of log-probabilities: a row for each dependent and a
    /// column for each head.
    pub fn arc_log_probs(&self, pass: &mut Pass, reading: &Reading) -> Result<Tensor> {
        let sides = self.arcs.forward(pass, &reading.words)?;
        pass.arc_log_probs(reading.biaffine(&sides), None)
    }

    /// Each row's score for each relation to its given head.
    pub fn relation_scores(
        &self,
        pass: &mut Pass,
        reading: &Reading,
        heads: &[Option<u32>],
    ) -> Result<Tensor> {
        let sides = self.relations.forward(pass, &reading.words)?;
        pass.label_scores(reading.biaffine(&sides), heads)
    }

    /// Each row's score for each tag.
    pub fn tag_scores(&self, pass: &mut Pass, reading: &Reading) -> Result<Tags<Tensor>> {
        self.taggers
            .try_map(|_, tagger| pass.linear(&reading.words, tagger, LinearOptions::default()))
    }

    /// The loss of some of the examples, summed over words, under the dropout that they would get
    /// in the whole batch.
    pub fn loss_of_part(
        &self,
        pass: &mut Pass,
        examples: &[(&Sentence, &[Gold])],
        part: Range<usize>,
        loss: Loss,
    ) -> Result<f64> {
        let sentences: Vec<&Sentence> = examples.iter().map(|&(sentence, _)| sentence).collect();
        let before = &sentences[..part.start];
        pass.set_rows_before(self.reader.tokens(before));
        let mut reading = self.read_by(pass, &sentences[part.clone()], usize::MAX)?;
        pass.set_rows_before(before.iter().map(|sentence| sentence.rows()).sum());
        reading.words = pass.dropout(&reading.words)?;

        let mut rows: Vec<Option<&Gold>> = Vec::new();
        for (_, words) in &examples[part] {
            rows.push(None);
            rows.extend(words.iter().map(Some));
        }
        let tree_loss = self.tree_loss(pass, &reading, &rows, loss.gradient_scale)?;
        Ok(tree_loss + self.tag_loss(pass, reading.words, &rows, loss)?)
    }

    fn tree_loss(
        &self,
        pass: &mut Pass,
        reading: &Reading,
        rows: &[Option<&Gold>],
        gradient_scale: f32,
    ) -> Result<f64> {
        let heads: Vec<_> = rows.iter().map(|&gold| Some(gold?.head)).collect();
        let sides = self.arcs.forward(pass, &reading.words)?;
        let arc_loss = pass.arc_loss(reading.biaffine(&sides), None, &heads, gradient_scale)?;

        let labelled = rows.iter().map(|&gold| Some((gold?.head, gold?.relation?)));
        let (heads, relations): (Vec<_>, Vec<_>) =
            labelled.map(|arc| arc.map_or((None, 0), |(head, label)| (Some(head), label))).unzip();
        let sides = self.relations.forward(pass, &reading.words)?;
        Ok(arc_loss
            + pass.label_loss(reading.biaffine(&sides), &heads, &relations, gradient_scale)?)
    }

    fn tag_loss(
        &self,
        pass: &mut Pass,
        words: Tensor,
        rows: &[Option<&Gold>],
        loss: Loss,
    ) -> Result<f64> {
        let words = Weights::Dense(words);
        let loss = Loss { gradient_scale: TAG_WEIGHT * loss.gradient_scale, ..loss };
        let mut total = 0.0;
        for (kind, tagger) in self.taggers.each().into_iter().enumerate() {
            let known =
                |(row, &gold): (u32, &Option<&Gold>)| Some((row, (*gold?.tags.each()[kind])?));
            let (tagged, tags): (Vec<u32>, Vec<u32>) = (0..).zip(rows).filter_map(known).unzip();
            if !tagged.is_empty() {
                let (tagged, tags) =
                    (pass.device().indices(&tagged)?, pass.device().indices(&tags)?);
                let x = pass.embed(&words, &tagged, 1.0)?;
                total += pass.cross_entropy(&x, tagger, None, &tags, loss)?;
            }
        }
        Ok(f64::from(TAG_WEIGHT) * total)
    }
}
