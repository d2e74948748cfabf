//! BERT (Devlin et al., 2019), RoBERTa (Liu et al., 2019) and ELECTRA (Clark et al., 2020): one
//! post-norm encoder, pretrained three ways. Its layers are those of BART's encoder.

pub(crate) mod classifier;
mod config;

use emend_engine::{Pass, Result, Span, Tensor, Weights, profile};

use crate::encoder::{last_states, spans};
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
    fn load(loader: &mut Loader, prefix: &str, config: &Config) -> anyhow::Result<Self> {
        let (width, hidden) = (config.embedding_size(), config.hidden_size);
        let name = |table: &str| format!("{prefix}embeddings.{table}_embeddings.weight");
        let mut table = |table, rows| loader.tensor(&name(table), &[rows, width]);
        Ok(Self {
            types: Weights::Dense(table("token_type", config.type_vocab_size)?),
            positions: Weights::Dense(table("position", config.max_position_embeddings)?),
            vocabulary: loader.tied(&[&name("word")], [config.vocab_size, width])?,
            norm: loader.layer_norm(&format!("{prefix}embeddings.LayerNorm"), width)?,
            projection: (width != hidden)
                .then(|| loader.linear(&format!("{prefix}embeddings_project"), [hidden, width]))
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

fn load_layer(loader: &mut Loader, layer: &str, config: &Config) -> anyhow::Result<EncoderLayer> {
    let name = |part: &str| format!("{layer}.{part}");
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
        Self::load_under(loader, "", config)
    }

    /// `prefix` starts the names that its tensors, and their LoRA factors, are saved under.
    fn load_under(loader: &mut Loader, prefix: &str, config: &Config) -> anyhow::Result<Self> {
        // Of the heads, only these could be mistaken for part of the encoder or of its adapter.
        loader.leave_out("lm_head.");
        loader.leave_out("pooler.");
        Ok(Self {
            config: config.clone(),
            input: InputLayer::load(loader, prefix, config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| load_layer(loader, &format!("{prefix}encoder.layer.{index}"), config))
                .collect::<anyhow::Result<_>>()?,
        })
    }

    fn embed(&self, pass: &mut Pass, sequences: &[&[u32]]) -> Result<Tensor> {
        let first = self.config.first_position();
        let positions: Vec<u32> =
            sequences.iter().flat_map(|tokens| (first..).take(tokens.len())).collect();
        self.input.forward(pass, &sequences.concat(), &positions)
    }

    /// The last layer's output for each sequence's first token. That layer needs only the keys and
    /// values of the other tokens. Dropout is as if the sequences came after `earlier` ones.
    fn first_states(
        &self,
        pass: &mut Pass,
        sequences: &[&[u32]],
        earlier: &[&[u32]],
    ) -> Result<Tensor> {
        let _scope = profile::scope("encoder");
        let (lower, last) = (&self.layers[..self.depth() - 1], &self.layers[self.depth() - 1]);
        pass.set_rows_before(earlier.iter().map(|tokens| tokens.len()).sum());
        let x = self.embed(pass, sequences)?;
        let x = last_states(pass, lower, x, sequences, 1)?.remove(0);
        let _scope = profile::numbered("layer", lower.len());
        let seen = last.attention.keys_values(pass, &x)?;

        pass.set_rows_before(earlier.len());
        let first_only = |(first_query, span)| Span { first_query, queries: 1, ..span };
        let spans: Vec<Span> = (0..).zip(spans(sequences)).map(first_only).collect();
        let plan = pass.device().attention_plan(&spans, false, None)?;
        let rows =
            pass.device().indices(&Vec::from_iter(spans.iter().map(|span| span.first_key)))?;
        let firsts = pass.embed(&Weights::Dense(x), &rows, 1.0)?;
        let attended = last.attention.forward(pass, &firsts, &seen, &plan)?;
        last.feed_forward.forward(pass, &attended)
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
        let _scope = profile::scope("encoder");
        let x = self.embed(pass, sequences)?;
        last_states(pass, &self.layers, x, sequences, layers)
    }
}
