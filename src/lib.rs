//! Corrects English grammar and spelling, and leaves every other byte of a text alone.
//!
//! [`load`] gives a [`Corrector`]. Load it once, and use it for any number of texts:
//!
//! ```no_run
//! let corrector = emend::load(emend::DEFAULT_MODEL)?;
//! let correction = corrector.correct("My brother work here.")?;
//! assert_eq!(correction.corrected(), "My brother works here.");
//! for edit in correction.edits() {
//!     println!("bytes {}..{} become {:?}", edit.start, edit.end, edit.replacement);
//! }
//! # Ok::<(), emend::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Correct many texts, in shared batches | [`Corrector::correct_each`] |
//! | Correct a reader, in bounded memory | [`Corrector::stream`] |
//! | Set the beam, thresholds or a re-ranker | The fields of [`Corrector`] |
//! | Choose a GPU, a precision or an ensemble | [`Generator::load_ensemble`], then [`Corrector::new`] |
//! | See what was not checked, and why | [`Correction::unchecked`] |
//! | Parse | [`Parser`] |
//!
//! The models are unusably slow without optimisation, so build with `--release`.

use std::num::NonZero;
use std::thread;

pub use anyhow::{Error, Result};
pub use emend_engine::{Device, Isa, Precision};
pub use emend_infer::{Corrector, Generator, Parser, Relations, Reranker, RerankerFile, Search};
pub use emend_models::{DEFAULT_MODEL, DEFAULT_PARSER, DEFAULT_SYNGEC};
pub use emend_text::correction::Correction;
pub use emend_text::edit::{Edit, Reason, Unchecked};
pub use emend_text::review::Thresholds;
pub use emend_text::segment::{Layout, Mode};

/// Loads a corrector with the settings of `emend correct --device cpu`: prose, greedy search, int8
/// and a thread for each core.
///
/// `model` is [`DEFAULT_MODEL`], a folder, or a Hugging Face hub name. The default's base model
/// (558 MB) is downloaded into the Hugging Face cache on first use.
///
/// # Errors
///
/// If the model cannot be found or downloaded, is damaged, or is not a corrector. The error's
/// `{:#}` form names the file and the cause.
pub fn load(model: &str) -> Result<Corrector> {
    let device = Device::cpu(Isa::best(), thread::available_parallelism().map_or(1, NonZero::get))?;
    Ok(Corrector::new(Generator::load(model, &device, device.inference_precision())?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_is_corrected() -> crate::Result<()> {
        let correction = crate::load("tests/fixtures/tiny-bart")?.correct("He need a car.")?;
        assert_eq!(correction.corrected(), "He needs a car.");
        Ok(())
    }
}
