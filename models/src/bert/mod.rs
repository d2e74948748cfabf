//! BERT (Devlin et al., 2019), RoBERTa (Liu et al., 2019) and ELECTRA (Clark et al., 2020): one
//! post-norm encoder, pretrained three ways. Its layers are those of BART's encoder.

mod config;

use emend_engine::{Pass, Result, Tensor, Weights};

use crate::encoder::last_states;
use crate::layers::{AttentionBlock, EncoderLayer, FeedForwardBlock, LayerNorm, Linear};
use crate::{Encoder, Loader};
pub(crate) use config::Config;

/// The ends of the names of the matrices that LoRA adapts, as PEFT wants them.
pub(crate) const LORA_TARGETS: &[&str] =
    &["query", "key", "value", "output.dense", "intermediate.dense", "embeddings_project"];

pub(crate) struct Bert {
    config: Config,
    input: InputLayer,
    layers: Vec<EncoderLayer>,
}

/// `project(norm(token + type + position))`
struct InputLayer {
    vocabulary: Weights,
    types: Weights,
    positions: Weights,
    norm: LayerNorm,
    /// Widens ELECTRA-small's embeddings.
    projection: Option<Linear>,
}

impl InputLayer {
    fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let (width, hidden) = (config.embedding_size(), config.hidden_size);
        let name = |table: &str| format!("embeddings.{table}_embeddings.weight");
        let mut table = |table, rows| loader.tensor(&name(table), &[rows, width]);
        Ok(Self {
            types: Weights::Dense(table("token_type", config.type_vocab_size)?),
            positions: Weights::Dense(table("position", config.max_position_embeddings)?),
            vocabulary: loader.tied(&[&name("word")], [config.vocab_size, width])?,
            norm: loader.layer_norm("embeddings.LayerNorm", width)?,
            projection: (width != hidden)
                .then(|| loader.linear("embeddings_project", [hidden, width]))
                .transpose()?,
        })
    }

    fn forward(&self, pass: &mut Pass, tokens: &[u32], positions: &[u32]) -> Result<Tensor> {
        let mut embed = |table, ids: &[u32]| pass.embed(table, &pass.device().indices(ids)?, 1.0);
        // Types tell the two texts of a pair apart, and a lone text is the first.
        let types = embed(&self.types, &vec![0; tokens.len()])?;
        let tokens = embed(&self.vocabulary, tokens)?;
        let positions = embed(&self.positions, positions)?;
        let sum = pass.add(&tokens, &types)?;
        let sum = pass.add(&sum, &positions)?;
        let normalised = self.norm.forward(pass, &sum)?;
        let x = pass.dropout(&normalised)?;
        match &self.projection {
            Some(projection) => projection.forward(pass, &x, None),
            None => Ok(x),
        }
    }
}

fn load_layer(loader: &mut Loader, index: usize, config: &Config) -> anyhow::Result<EncoderLayer> {
    let name = |part: &str| format!("encoder.layer.{index}.{part}");
    let attention = ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"];
    Ok(EncoderLayer {
        attention: AttentionBlock::load(
            loader,
            attention.map(|part| name(&format!("attention.{part}"))),
            config.hidden_size,
            config.num_attention_heads,
        )?,
        feed_forward: FeedForwardBlock::load(
            loader,
            ["intermediate.dense", "output.dense", "output.LayerNorm"].map(name),
            [config.hidden_size, config.intermediate_size],
            config.activation()?,
        )?,
    })
}

impl Bert {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        // Of the heads, only these could be mistaken for part of the encoder or of its adapter.
        loader.leave_out("lm_head.");
        loader.leave_out("pooler.");
        Ok(Self {
            config: config.clone(),
            input: InputLayer::load(loader, config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| load_layer(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
        })
    }
}

impl Encoder for Bert {
    fn width(&self) -> usize {
        self.config.hidden_size
    }

    fn depth(&self) -> usize {
        self.layers.len()
    }

    fn max_tokens(&self) -> usize {
        self.config.max_tokens()
    }

    fn hidden_states(
        &self,
        pass: &mut Pass,
        sequences: &[&[u32]],
        layers: usize,
    ) -> Result<Vec<Tensor>> {
        let first = self.config.first_position();
        let positions: Vec<u32> =
            sequences.iter().flat_map(|tokens| (first..).take(tokens.len())).collect();
        let x = self.input.forward(pass, &sequences.concat(), &positions)?;
        last_states(pass, &self.layers, x, sequences, layers)
    }
}
