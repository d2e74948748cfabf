//! Checks that the committed PTX was made from the CUDA sources as they are now, and lists it for
//! embedding. Compiling it is left to `cuda/build`, so that a build needs no toolkit.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CUDA: &str = "cuda";

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed={CUDA}");
    match write_module_list() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn write_module_list() -> Result<()> {
    let mut list = String::from("&[\n");
    let mut stale = Vec::new();
    for (folder, needs_bf16) in [("f32", false), ("bf16", true)] {
        for source in sources_in(&Path::new(CUDA).join(folder))? {
            let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let path = format!("{CUDA}/ptx/{name}.ptx");
            let heading = format!("// Source hash {:016x}.", source_hash(&source)?);
            let ptx = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{path}"))"#);
            writeln!(
                list,
                "    Module {{ name: {name:?}, needs_bf16: {needs_bf16}, ptx: {ptx} }},"
            )?;
            if !fs::read_to_string(path).is_ok_and(|ptx| ptx.starts_with(&heading)) {
                stale.push(name);
            }
        }
    }
    if !stale.is_empty() {
        let names = stale.join(", ");
        return Err(format!("Stale or missing PTX for {names}: run kernels/cuda/build").into());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    Ok(fs::write(out.join("modules.rs"), list + "]\n")?)
}

fn sources_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    if folder.is_dir() {
        for entry in fs::read_dir(folder)? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    sources.sort();
    Ok(sources)
}

/// FNV-1a of a file and its headers, with Unix line ends. `cuda/tools/build_ptx.py` computes the
/// same.
fn source_hash(source: &Path) -> Result<u64> {
    let text = with_includes(source, &mut Vec::new())?;
    let step = |state: u64, byte: u8| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Ok(text.replace("\r\n", "\n").bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// A file and then, depth first, the headers that it includes, each only once.
fn with_includes(path: &Path, seen: &mut Vec<PathBuf>) -> Result<String> {
    let unreadable = |error| format!("cannot read {}: {error}", path.display());
    let canonical = path.canonicalize().map_err(unreadable)?;
    if seen.contains(&canonical) {
        return Ok(String::new());
    }
    seen.push(canonical);
    let text = fs::read_to_string(path).map_err(unreadable)?;
    let mut headers = String::new();
    for line in text.lines() {
        let Some(operand) = line.trim_start().strip_prefix("#include") else { continue };
        let Some(name) = operand.split(['"', '<', '>']).nth(1) else { continue };
        let beside = path.with_file_name(name);
        let is_beside = operand.trim_start().starts_with('"') && beside.exists();
        let header = if is_beside { beside } else { Path::new(CUDA).join(name) };
        headers += &with_includes(&header, seen)?;
    }
    Ok(text + &headers)
}
