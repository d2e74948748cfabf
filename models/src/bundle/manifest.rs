//! What a bundle holds, as the JSON at its end.

use std::collections::BTreeMap;
use std::ops::Range;

use safetensors::Dtype;
use serde::{Deserialize, Serialize};

use crate::{Lora, parser, syntax};

/// A place in [`Manifest::blobs`].
pub(super) type BlobId = usize;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Where each lies in the file, and its checksum.
    pub blobs: Vec<(Range<usize>, u64)>,
    /// The executable, before and after its stamp.
    pub program: [BlobId; 2],
    pub models: BTreeMap<String, Model>,
    pub files: BTreeMap<String, BlobId>,
    pub defaults: Defaults,
}

/// What a bundle's commands use unless told otherwise, by the names that [`super::Writer`] gave.
#[derive(Default, Serialize, Deserialize)]
pub struct Defaults {
    /// What `default` stands for.
    pub correctors: Vec<String>,
    /// What `syngec` stands for.
    pub with_syntax: Vec<String>,
    /// What `gopar` stands for.
    pub parser: Option<String>,
    /// The path of a re-ranker for those correctors.
    pub reranker: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Model {
    pub files: Files,
    pub syntax: Option<Syntax>,
    /// Its matrices, by the name of their packing and then by their own.
    pub packed: BTreeMap<String, BTreeMap<String, BlobId>>,
}

/// All of a model that its packed matrices depend on.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Files {
    pub base: String,
    pub revision: Option<String>,
    pub config: BlobId,
    pub tokenizer: BlobId,
    /// Apart, since a start that has packed matrices reads only the few others.
    pub weights: BTreeMap<String, (Dtype, Vec<usize>, BlobId)>,
    /// This blob and the heads' are safetensors files.
    pub adapter: Option<(Lora, BlobId)>,
    pub heads: Option<(parser::Config, BlobId)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Syntax {
    pub config: syntax::Config,
    pub tensors: BlobId,
    /// The name of another model.
    pub parser: String,
}
