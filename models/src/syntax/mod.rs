//! DepGCN (Zhang et al., 2022): blocks that pass messages along a sentence's dependency arcs, so
//! that the decoder attends to its syntax as well as to its words.

mod block;
mod config;
mod files;
mod graph;
mod parse;

use emend_engine::{Activation, Pass, Result, Tensor, profile};

use crate::Loader;
use crate::bart::Family;
use crate::layers::Linear;
use crate::loader::Start;
use crate::seq2seq::{self, Source};
use block::Block;
pub use config::{Config, Form, Labels, Settings};
pub(crate) use files::{
    CONFIG_FILE, PARSER_FOLDER, PREFIX, ParserFiles, SyntaxFiles, WEIGHTS_FILE,
};
use graph::Graphs;
pub(crate) use parse::Node;
pub use parse::{Parse, ParsedWord};

/// What the settings come to on a particular encoder.
struct Layout {
    form: Form,
    has_labels: bool,
    width: usize,
    inner: usize,
    activation: Activation,
    /// New weights start as BART's own did, and not by their number of inputs.
    starts_as_bart: bool,
    seed: u64,
}

impl Layout {
    fn start(&self, inputs: usize) -> Start {
        // The first has a standard deviation of 0.02.
        let reach =
            if self.starts_as_bart { 0.02 * 3f32.sqrt() } else { (inputs as f32).sqrt().recip() };
        Start::Uniform { reach, seed: self.seed }
    }

    /// A vector for each label, and what multiplies it.
    fn load_labels(&self, loader: &mut Loader, count: usize) -> anyhow::Result<(Tensor, f32)> {
        let shape = [count, self.width];
        let (start, scale) = match self.starts_as_bart {
            _ if !self.has_labels => return Ok((loader.device().zeros(shape)?, 1.0)),
            true => (self.start(self.width), 1.0),
            false => (Start::Random { seed: self.seed }, (self.width as f32).sqrt()),
        };
        Ok((loader.head_tensor("labels", &shape, start)?, scale))
    }
}

/// The projections around a slim DepGCN's blocks. The second starts at zero and is added to the
/// encoder's output, so training starts from the corrector as it was.
struct Projections {
    narrow: Linear,
    widen: Linear,
}

pub struct DepGcn {
    graphs: Graphs,
    labels: Tensor,
    label_scale: f32,
    projections: Option<Projections>,
    blocks: Vec<Block>,
    beta: f32,
}

impl DepGcn {
    /// If the loader's files hold no DepGCN, it starts afresh from `seed`.
    pub fn load(
        loader: &mut Loader,
        config: &Config,
        corrector: &seq2seq::Config,
        seed: u64,
    ) -> anyhow::Result<Self> {
        let corrector = corrector.under_syntax()?;
        loader.describe_syntax(config);
        let (settings, outer) = (config.settings, corrector.d_model);
        let layout = Layout {
            form: settings.form,
            has_labels: settings.labels != Labels::None,
            width: settings.width.unwrap_or(outer),
            inner: settings.feed_forward.unwrap_or(corrector.encoder_ffn_dim),
            activation: corrector.activation()?,
            starts_as_bart: corrector.family == Family::Bart && settings.width.is_none(),
            seed,
        };
        let graphs = Graphs::new(config);
        let (labels, label_scale) = layout.load_labels(loader, graphs.label_count())?;
        let projections = settings.width.map(|width| {
            anyhow::Ok(Projections {
                narrow: loader.head_linear("narrow", [width, outer], Start::Random { seed })?,
                widen: loader.head_linear("widen", [outer, width], Start::ZERO)?,
            })
        });
        Ok(Self {
            graphs,
            labels,
            label_scale,
            projections: projections.transpose()?,
            blocks: (0..settings.blocks)
                .map(|index| Block::load(loader, index, &layout))
                .collect::<anyhow::Result<_>>()?,
            beta: settings.beta as f32,
        })
    }

    /// `β·H + (1 − β)·blocks(H)`, where `H` is `encoded`: a row for each token of the `sources`.
    pub fn forward(
        &self,
        pass: &mut Pass,
        encoded: &Tensor,
        sources: &[&Source],
    ) -> Result<Tensor> {
        let _scope = profile::scope("DepGCN");
        let graph = self.graphs.plan(pass.device(), sources)?;
        let labels = pass.scale(&self.labels, self.label_scale)?;
        // The authors drop label values for each pair of words. One mask for each direction keeps
        // the convolution factorised.
        let labels = pass
            .for_whole_batch(|pass| Result::Ok([pass.dropout(&labels)?, pass.dropout(&labels)?]))?;

        let mut x = match &self.projections {
            Some(Projections { narrow, .. }) => narrow.forward(pass, encoded, None)?,
            None => encoded.clone(),
        };
        for (index, block) in self.blocks.iter().enumerate() {
            let _scope = profile::numbered("layer", index);
            x = block.forward(pass, &x, &graph, &labels)?;
        }
        if let Some(Projections { widen, .. }) = &self.projections {
            x = widen.forward(pass, &x, Some(encoded))?;
        }
        let (plain, syntactic) =
            (pass.scale(encoded, self.beta)?, pass.scale(&x, 1.0 - self.beta)?);
        pass.add(&plain, &syntactic)
    }
}
