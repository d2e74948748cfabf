//! Files that are either whole or absent.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

pub(crate) const PARTIAL_PREFIX: &str = ".emend-partial-";

/// Writes beside `path`, syncs, then renames, so that a crash leaves the old file in place.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = path.parent().context("it names no file")?;
        fs::create_dir_all(folder)?;
        // Opened like any other file, so that it gets the usual permissions and not 0600.
        let file = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .make_in(folder, |path| fs::File::create_new(path))?;
        let mut writer = BufWriter::new(file);
        contents(&mut writer)?;
        let file = writer.into_inner().map_err(|error| error.into_error())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, |file| Ok(file.write_all(bytes)?))
}

/// Deletes what killed writers left in `folder`, once it is at least `age` old.
pub fn remove_leftovers(folder: &Path, age: Duration) {
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        let is_old = modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age);
        if is_old && file.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX) {
            // A leftover that stays only wastes space.
            let _ = fs::remove_file(file.path());
        }
    }
}
