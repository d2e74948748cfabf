//! What a kernel is asked to do, in terms that every back end shares.

use std::{fmt, str::FromStr};

use bytemuck::{Pod, Zeroable};

/// How the operands of a matrix product are rounded. Everything else is f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    Bf16,
    Int8,
}

impl Precision {
    pub const ALL: [Self; 3] = [Self::F32, Self::Bf16, Self::Int8];
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|precision| precision.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("unknown precision `{name}`: expected f32, bf16 or int8"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// The exact form, x·Φ(x).
    Gelu,
    Relu,
}

/// The output stage of a product:
/// `out = activation(scale · x·Wᵀ + [out] + bias) + residual`.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    pub scale: f32,
    /// Adds what the output already holds.
    pub accumulate: bool,
    pub bias: Option<&'a [f32]>,
    pub activation: Option<Activation>,
    pub residual: Option<&'a [f32]>,
}

impl Default for Epilogue<'_> {
    fn default() -> Self {
        Self { scale: 1.0, accumulate: false, bias: None, activation: None, residual: None }
    }
}

/// One sentence's queries, and the keys that they attend to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub first_query: u32,
    pub queries: u32,
    pub first_key: u32,
    pub keys: u32,
}

/// Multi-head attention over packed sentences. The spans cover the query rows in order.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    pub heads: usize,
    pub head_width: usize,
    pub spans: &'a [Span],
    /// A span's queries are its last positions, and none sees a later one.
    pub causal: bool,
    /// The row of each key, when keys are scattered in a cache. Beams share rows this way.
    pub key_rows: Option<&'a [u32]>,
    /// Multiplies `q·k`.
    pub scale: f32,
}

impl Attention<'_> {
    pub fn width(&self) -> usize {
        self.heads * self.head_width
    }

    /// How many of the span's keys its `query`th query sees.
    #[inline(always)]
    pub fn visible_keys(&self, span: &Span, query: usize) -> usize {
        if self.causal {
            (span.keys - span.queries) as usize + query + 1
        } else {
            span.keys as usize
        }
    }

    /// Where a position bias of `length` values has the one for this query and key.
    ///
    /// It has a column for each head, and a row for each offset of a key from its query, with zero
    /// in the middle. Farther keys share its first and last rows. Queries are a span's last positions.
    #[inline(always)]
    pub fn bias_index(&self, length: usize, span: &Span, [query, key, head]: [usize; 3]) -> usize {
        let rows = length / self.heads;
        let ahead = key + span.queries as usize + rows / 2;
        ahead.saturating_sub(span.keys as usize + query).min(rows - 1) * self.heads + head
    }

    #[inline(always)]
    pub fn key_row(&self, span: &Span, key: usize) -> usize {
        let index = span.first_key as usize + key;
        self.key_rows.map_or(index, |rows| rows[index] as usize)
    }
}

/// A dropout mask. It is a pure function of seed and position, so it is never stored.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub rate: f32,
    pub seed: u64,
}

impl Dropout {
    /// How far SplitMix64's state moves from one value to the next.
    const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

    /// The same mask without its first `values` values.
    pub fn skip(self, values: usize) -> Self {
        Self { seed: self.seed.wrapping_add((values as u64).wrapping_mul(Self::STRIDE)), ..self }
    }

    #[inline(always)]
    pub fn keeps(&self, index: usize) -> bool {
        // SplitMix64's output function.
        let mut bits = self.skip(index).seed;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits >> 40) as i32 >= (self.rate * (1 << 24) as f32) as i32
    }
}

/// For each row, `(1 − ε)(−log p[target]) + (ε / V) Σ −log p[v]`, where ε is the smoothing.
#[derive(Clone, Copy, Debug)]
pub struct CrossEntropy<'a> {
    pub targets: &'a [u32],
    pub smoothing: f32,
    /// Multiplies the gradients, usually by one over the tokens in an update.
    pub gradient_scale: f32,
}

/// A token and its log-probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    pub token: u32,
    pub log_prob: f32,
}

/// One step of Adam with decoupled weight decay, in fairseq's form: ε is added to the root of
/// the second moment before bias correction.
#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    pub learning_rate: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub epsilon: f32,
    pub weight_decay: f32,
    /// Counts from one.
    pub step: u32,
    /// Multiplies the gradient first; this is how clipping is applied.
    pub gradient_scale: f32,
}

impl AdamW {
    /// The learning rate with both bias corrections.
    pub(crate) fn step_size(&self) -> f32 {
        let unbias = |beta: f32| 1.0 - f64::from(beta).powf(f64::from(self.step));
        self.learning_rate * (unbias(self.beta2).sqrt() / unbias(self.beta1)) as f32
    }

    /// The share of a weight that decay leaves.
    pub(crate) fn retained(&self) -> f32 {
        1.0 - self.learning_rate * self.weight_decay
    }
}
