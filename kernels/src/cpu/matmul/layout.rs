//! How each instruction set wants the operands of a product stored.

use crate::Precision;
use crate::cpu::isa::{Isa, Level};

/// One *step* of the inner loop broadcasts 32 bits of an input row, so the encoding decides how
/// many consecutive values a step covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    F32,
    /// bf16 weights, widened to f32 as they are loaded. This saves memory traffic only.
    Bf16,
    /// Pairs of bf16, for `vdpbf16ps`.
    Bf16Pairs,
    /// Pairs of i8 weights, widened to meet i16 inputs in `vpmaddwd`. AVX2's 8-bit multiply is no
    /// faster once it is kept from saturating, and this way the inputs keep 13 bits.
    Int8Pairs,
    /// Fours of weights against i8 inputs, for `vpdpbusd`. One of its operands must be unsigned,
    /// so weights are stored plus 128, and each sum starts at −128 times the sum of its inputs.
    Int8Quads,
}

impl Encoding {
    pub fn values_per_step(self) -> usize {
        match self {
            Self::F32 | Self::Bf16 => 1,
            Self::Bf16Pairs | Self::Int8Pairs => 2,
            Self::Int8Quads => 4,
        }
    }

    /// Integer operands are [rotated](super::rotation), then scaled and rounded.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int8Pairs | Self::Int8Quads)
    }
}

/// Weights are stored as `[panel][step][output in panel][value in step]`, which is the order in
/// which the inner loop reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub encoding: Encoding,
    /// Outputs in a panel: as many as one tile holds in registers.
    pub panel_width: usize,
}

impl Layout {
    pub fn new(isa: Isa, precision: Precision) -> Self {
        let (panel_width, has_vnni, has_bf16) = match isa.level() {
            Level::Portable => (16, false, false),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => (16, false, false),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { bf16 } => (64, true, bf16),
        };
        let encoding = match precision {
            Precision::F32 => Encoding::F32,
            Precision::Bf16 if has_bf16 => Encoding::Bf16Pairs,
            Precision::Bf16 => Encoding::Bf16,
            Precision::Int8 if has_vnni => Encoding::Int8Quads,
            Precision::Int8 => Encoding::Int8Pairs,
        };
        Self { encoding, panel_width }
    }

    pub fn steps(self, depth: usize) -> usize {
        depth.div_ceil(self.encoding.values_per_step())
    }

    /// Bytes of a panel that one step reads.
    pub fn step_bytes(self) -> usize {
        match self.encoding {
            Encoding::F32 | Encoding::Bf16Pairs | Encoding::Int8Quads => 4 * self.panel_width,
            Encoding::Bf16 | Encoding::Int8Pairs => 2 * self.panel_width,
        }
    }
}

impl Isa {
    /// The fastest precision that is fine enough for gradients. VNNI's 8-bit inputs are not.
    pub fn training_precision(self) -> Precision {
        let encoding = |precision| Layout::new(self, precision).encoding;
        if encoding(Precision::Bf16) == Encoding::Bf16Pairs {
            Precision::Bf16
        } else if self.level() != Level::Portable
            && encoding(Precision::Int8) == Encoding::Int8Pairs
        {
            Precision::Int8
        } else {
            Precision::F32
        }
    }
}
