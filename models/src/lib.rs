//! Model definitions, and the Hugging Face folders that they are loaded from and saved to.
//!
//! A [`Pretrained`] is a model's files. A [`Loader`] turns their tensors into packed, adapted or
//! trainable layers, and a [`Seq2Seq`] or an [`Encoder`] is built from whichever it is given.

mod adapter;
mod architecture;
pub mod atomic;
mod bart;
mod bert;
pub mod bpe;
mod built_in;
pub mod bundle;
mod bytes;
mod encoder;
mod fast_text;
mod grow;
pub mod hub;
mod layers;
mod loader;
mod old_tokenizer;
mod packed_cache;
pub mod parser;
mod pretrained;
mod save;
pub mod seq2seq;
pub mod syntax;
mod t5;
pub mod tensor_file;
mod tokenizer;
mod untrained;
pub mod word_piece;

pub use adapter::Lora;
pub use bert::classifier::BertClassifier;
pub use built_in::{DEFAULT_MODEL, DEFAULT_PARSER, DEFAULT_SYNGEC};
pub use encoder::{Encoder, Pieces};
pub use loader::{Loader, Parameters, Tuning};
pub use parser::BiaffineParser;
pub use pretrained::Pretrained;
pub use seq2seq::Seq2Seq;
pub use tokenizer::Tokenizer;
pub use untrained::TransformerSizes;
