//! The few bytes of the program that say whether it is a bundle, and where the manifest is.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

const FORMAT_VERSION: u64 = 1;

/// A mark to find it by, then four little-endian 64-bit fields, which a plain executable has zero.
static OWN: [u8; Stamp::LENGTH] =
    *b"\x89emend bundle\r\n\x1a\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const MARK_LENGTH: usize = 16;

/// The compiler must not assume these bytes, which are changed after it has run.
fn own_bytes() -> &'static [u8] {
    black_box(&OWN)
}

pub(super) struct Stamp {
    version: u64,
    manifest_start: u64,
    /// Of the whole file, which ends with the manifest.
    length: u64,
    manifest_checksum: u64,
}

impl Stamp {
    pub const LENGTH: usize = MARK_LENGTH + 4 * size_of::<u64>();

    pub fn new(manifest_start: usize, manifest: &[u8]) -> Self {
        Self {
            version: FORMAT_VERSION,
            manifest_start: manifest_start as u64,
            length: (manifest_start + manifest.len()) as u64,
            manifest_checksum: xxh3_64(manifest),
        }
    }

    /// `None` in a plain executable.
    pub fn own() -> Option<Self> {
        let fields: [u64; 4] = bytemuck::pod_read_unaligned(&own_bytes()[MARK_LENGTH..]);
        let [version, manifest_start, length, manifest_checksum] = fields;
        (fields != [0; 4]).then_some(Self { version, manifest_start, length, manifest_checksum })
    }

    /// Where the stamp lies in the file of the running `executable`.
    pub fn find_in(executable: &[u8]) -> Result<usize> {
        memchr::memmem::find(executable, own_bytes())
            .context("the executable is compressed, or has changed since it started")
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let fields = [self.version, self.manifest_start, self.length, self.manifest_checksum];
        [&own_bytes()[..MARK_LENGTH], bytemuck::bytes_of(&fields)].concat()
    }

    pub fn manifest_in<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        let Self { version, length, .. } = *self;
        ensure!(
            version == FORMAT_VERSION,
            "it has format version {version}, and this emend reads {FORMAT_VERSION}"
        );
        let found = file.len() as u64;
        ensure!(found >= length, "truncated or stripped: expected {length} bytes, found {found}");
        ensure!(found == length, "damaged: expected {length} bytes, found {found}");
        file.get(self.manifest_start as usize..)
            .filter(|manifest| xxh3_64(manifest) == self.manifest_checksum)
            .context("damaged: its manifest does not match its checksum")
    }
}
