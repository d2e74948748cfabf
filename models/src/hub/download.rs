//! Writes one blob of the cache. It gets its name only once it is whole and checked.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ring::digest;

use super::client::{Client, RemoteFile};
use super::is_hex;

/// Downloads `remote`, found at `path` on the hub, to `blob`. The caller holds the blob's lock.
pub fn download(client: &Client, path: &str, remote: &RemoteFile, blob: &Path) -> Result<()> {
    let partial = blob.with_file_name(format!("{}.incomplete", remote.etag));
    let cannot_write = || format!("cannot write {}", partial.display());
    let mut file =
        File::options().create(true).append(true).open(&partial).with_context(cannot_write)?;

    // What an earlier run left is trusted only where a checksum will confirm it.
    let has_checksum = is_hex(&remote.etag, 64);
    let kept = file.metadata()?.len();
    let can_resume = has_checksum && remote.size.is_some_and(|size| kept < size);
    let (start, body) = client.open(path, if can_resume { kept } else { 0 })?;
    file.set_len(start).with_context(cannot_write)?;

    let progress = progress_bar(path, remote.size, start)?;
    let copied = io::copy(&mut progress.wrap_read(body.into_reader()), &mut file)
        // As text, so that a broken socket is not taken for a closed standard output.
        .map_err(|cause| {
            anyhow::anyhow!("the download stopped; run the command again to continue it: {cause}")
        })?;
    let received = start + copied;
    if let Some(size) = remote.size.filter(|&size| size != received) {
        bail!("received {received} bytes instead of {size}; run the command again");
    }
    if has_checksum && !sha256(&partial)?.eq_ignore_ascii_case(&remote.etag) {
        fs::remove_file(&partial).with_context(cannot_write)?;
        bail!("the download does not match its checksum; run the command again");
    }
    file.sync_all().and_then(|()| fs::rename(&partial, blob)).with_context(cannot_write)
}

/// Draws on standard error, and only if that is a terminal.
fn progress_bar(path: &str, size: Option<u64>, start: u64) -> Result<ProgressBar> {
    let template = "Downloading {msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
    let bar = size
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(path.rsplit('/').next().unwrap_or(path).to_owned())
        .with_position(start)
        .with_finish(ProgressFinish::AndClear);
    bar.reset_eta();
    Ok(bar)
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finish().as_ref().iter().map(|b| format!("{b:02x}")).collect()),
            length => hash.update(&buffer[..length]),
        }
    }
}
