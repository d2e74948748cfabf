//! Run-time choice of instruction set.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// AVX-512 with VNNI, and with or without BF16.
    #[cfg(target_arch = "x86_64")]
    Avx512 {
        bf16: bool,
    },
}

/// An instruction set that this processor has. Only detection makes one, so holding one is the
/// proof that its instructions are safe to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    /// Every usable instruction set, slowest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512 { bf16: false }, x86::has_avx512()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512 { bf16: true }, x86::has_avx512() && x86::has_bf16()),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Self(level))).collect()
    }

    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Portable))
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let available = Self::available();
        let names: Vec<String> = available.iter().map(Self::to_string).collect();
        match names.iter().position(|known| known.eq_ignore_ascii_case(name)) {
            Some(index) => Ok(available[index]),
            None => Err(format!("this processor runs {}, not `{name}`", names.join(", "))),
        }
    }

    pub(super) fn level(self) -> Level {
        self.0
    }

    /// Runs `body` compiled for this instruction set. That only reaches code inlined into it, so
    /// the closure and what it calls are marked `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn vectorised<R>(self, body: impl FnOnce() -> R) -> R {
        match self.0 {
            Level::Portable => body(),
            // SAFETY: `available` detected the features that this function enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::with_avx2(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { .. } => unsafe { x86::with_avx512(body) },
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { bf16: false } => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { bf16: true } => "avx512-bf16",
        })
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    pub fn has_avx2() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    pub fn has_avx512() -> bool {
        has_avx2()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni")
    }

    pub fn has_bf16() -> bool {
        is_x86_feature_detected!("avx512bf16")
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    pub fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}
