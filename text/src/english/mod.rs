//! What the corrector knows about English without asking a model.

pub(crate) mod checker;
pub(crate) mod countries;
pub(crate) mod dialect;
pub(crate) mod language;
pub(crate) mod lexicon;
pub(crate) mod likeness;
pub(crate) mod spelling;
