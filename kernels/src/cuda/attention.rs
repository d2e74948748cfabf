//! Attention over packed sentences.

use super::launch::{Argument, Arguments, Grid};
use super::{Cuda, Error, Memory, Result};
use crate::{Precision, Span};

const HEADS_IN_BLOCK: usize = 4;
const MAX_HEAD_WIDTH: usize = 128;
const MAX_TENSOR_CORE_HEAD_WIDTH: usize = 64;

/// As [`crate::Attention`], with its inputs.
pub struct Attention<'a> {
    pub queries: &'a Memory,
    pub keys: &'a Memory,
    pub values: &'a Memory,
    pub spans: &'a Memory,
    pub key_rows: Option<&'a Memory>,
    pub bias: Option<&'a Memory>,
    pub heads: usize,
    pub head_width: usize,
    pub scale: f32,
    pub causal: bool,
    /// The most queries, and the most keys, that any span has.
    pub longest: [usize; 2],
    pub precision: Precision,
}

impl Argument for Attention<'_> {
    fn write(&self, to: &mut Arguments) {
        let Self { queries, keys, values, spans, key_rows, bias, .. } = self;
        let Self { heads, head_width, scale, causal, .. } = self;
        let (inputs, reach) = ([*queries, *keys, *values, *spans], self.bias_rows() / 2);
        to.structure(&[&inputs, key_rows, bias, &reach, heads, head_width, scale, causal]);
    }
}

/// One of the two implementations.
struct Kernels {
    forward: &'static str,
    backward: [&'static str; 2],
    rows_in_warp: usize,
}

const ROWS: Kernels = Kernels {
    forward: "attention_rows",
    backward: ["attention_rows_backward_queries", "attention_rows_backward_keys"],
    rows_in_warp: 1,
};

const TILES: Kernels = Kernels {
    forward: "attention_tiles",
    backward: ["attention_tiles_backward_queries", "attention_tiles_backward_keys"],
    rows_in_warp: 16,
};

impl Attention<'_> {
    fn kernels(&self) -> Result<Kernels> {
        assert_eq!(self.keys.words(), self.values.words());
        let width = self.head_width;
        if width > MAX_HEAD_WIDTH {
            return Err(Error::HeadWidth { width, limit: MAX_HEAD_WIDTH });
        }
        let fits_tiles = width.is_multiple_of(2) && width <= MAX_TENSOR_CORE_HEAD_WIDTH;
        let tiles = self.precision == Precision::Bf16 && self.key_rows.is_none() && fits_tiles;
        Ok(if tiles { TILES } else { ROWS })
    }

    fn bias_rows(&self) -> usize {
        self.bias.map_or(0, Memory::words) / self.heads
    }

    fn span_count(&self) -> usize {
        self.spans.words() / (size_of::<Span>() / size_of::<u32>())
    }

    fn grid(&self, warps_in_span: usize) -> Grid {
        Grid::Blocks([self.span_count(), self.heads.div_ceil(HEADS_IN_BLOCK), warps_in_span])
    }
}

impl Cuda {
    pub fn attention(&self, attention: &Attention, out: &Memory) -> Result<()> {
        assert_eq!(out.words(), attention.queries.words());
        let kernels = attention.kernels()?;
        let grid = attention.grid(attention.longest[0].div_ceil(kernels.rows_in_warp));
        self.launch(kernels.forward, grid, &[attention, out])
    }

    /// Overwrites the gradients of the queries, keys and values, and adds to the bias's. Each key
    /// is in exactly one span.
    pub fn attention_backward(
        &self,
        attention: &Attention,
        d_out: &Memory,
        [d_queries, d_keys, d_values]: [&Memory; 3],
        d_bias: Option<&Memory>,
    ) -> Result<()> {
        assert!(attention.key_rows.is_none());
        assert!([d_out, d_queries].iter().all(|d| d.words() == attention.queries.words()));
        assert!([d_keys, d_values].iter().all(|d| d.words() == attention.keys.words()));
        // The bias's kernel scores in f32, so the summaries that it reads must come from f32 too.
        let kernels = attention.kernels().map(|best| if d_bias.is_some() { ROWS } else { best })?;
        let summaries = self.allocate(2 * d_out.words() / attention.head_width)?;
        let gradients = [d_out, &summaries, d_queries, d_keys, d_values];
        for (kernel, longest) in kernels.backward.into_iter().zip(attention.longest) {
            let grid = attention.grid(longest.div_ceil(kernels.rows_in_warp));
            self.launch(kernel, grid, &[attention, &gradients])?;
        }

        let Some(d_bias) = d_bias else { return Ok(()) };
        assert_eq!(Some(d_bias.words()), attention.bias.map(Memory::words));
        let terms = self.allocate(attention.span_count() * d_bias.words())?;
        let grid = attention.grid(attention.bias_rows());
        self.launch("attention_rows_backward_bias", grid, &[attention, &gradients, &terms])?;
        self.add_column_sums(&terms, d_bias)
    }
}
