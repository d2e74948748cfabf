//! Batching, decoding and the corrector.
