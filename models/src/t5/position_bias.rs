//! T5's only sense of order: a learned score for each head, by how far a key is from its query.

use emend_engine::{Indices, Pass, Result, Tensor, Weights};

use super::Config;
use crate::Loader;

/// The first layer stores it, and all the layers of its side use it.
pub(super) struct PositionBias {
    /// A row for each bucket of offsets.
    table: Weights,
    /// The bucket of each offset, from the farthest back to the farthest ahead.
    buckets: Indices,
}

impl PositionBias {
    pub fn load(loader: &mut Loader, side: &str, config: &Config) -> anyhow::Result<Self> {
        let name = format!("{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight");
        let count = config.relative_attention_num_buckets;
        let buckets = buckets(count, config.relative_attention_max_distance, side == "encoder");
        Ok(Self {
            table: Weights::Dense(loader.tensor(&name, &[count, config.num_heads])?),
            buckets: loader.device().indices(&buckets)?,
        })
    }

    /// A row for each offset, as attention takes it. The kernels need not know of buckets.
    pub fn by_offset(&self, pass: &mut Pass) -> Result<Tensor> {
        pass.embed(&self.table, &self.buckets, 1.0)
    }
}

/// An encoder gives half of its buckets to the keys ahead, which a decoder never sees.
fn buckets(count: usize, reach: usize, looks_ahead: bool) -> Vec<u32> {
    let count = if looks_ahead { count / 2 } else { count };
    // Half of them hold one distance each, and the rest grow wider geometrically, up to the reach.
    let exact = count / 2;
    let bucket = |distance: usize| {
        let growth = |distance: usize| (distance as f64 / exact as f64).log2();
        let wide = (count - exact) as f64 * growth(distance) / growth(reach);
        if distance < exact { distance } else { (exact + wide as usize).min(count - 1) }
    };
    let ahead = (1..=reach).map(|distance| if looks_ahead { count + bucket(distance) } else { 0 });
    (0..=reach).rev().map(bucket).chain(ahead).map(|bucket| bucket as u32).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    /// The fixture's own buckets are fewer, so that short sentences use them all.
    #[test]
    fn published_models_get_transformers_buckets() {
        let expected = include_str!("../../../tests/fixtures/tiny-t5-expected/buckets.json");
        let found = [true, false].map(|looks_ahead| super::buckets(32, 128, looks_ahead));
        assert_eq!(json!(found), serde_json::from_str::<Value>(expected).unwrap());
    }
}
