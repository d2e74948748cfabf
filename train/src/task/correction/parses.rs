//! The parser's trees for the training data, each computed once and kept on disk.
//!
//! The cache has a folder for each parser. Its files are named by their contents' hash and never
//! change, so runs can share it. They hold hashes of the sentences, and no text.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use emend_infer::Parser;
use emend_models::syntax::Parse;
use emend_models::{Pretrained, atomic};
use xxhash_rust::xxh3::xxh3_128;

use crate::run::Run;

/// Changes with the files' layout, or with the way that text is split into words.
const LAYOUT: u32 = 1;
const DEFAULT_FOLDER: &str = "trees";
/// The most work that a killed run loses.
const SENTENCES_IN_A_FILE: usize = 4096;

pub(super) struct Parses {
    parser: Parser,
    pub parser_id: u128,
    known: HashMap<u128, Arc<Parse>>,
    folder: PathBuf,
    writes: bool,
}

fn key(text: &str) -> u128 {
    xxh3_128(text.as_bytes())
}

fn file_name(contents: &[u8]) -> String {
    format!("{:032x}", xxh3_128(contents))
}

impl Parses {
    pub fn open(Run { recipe, folder, device, team, .. }: Run, files: &Pretrained) -> Result<Self> {
        let parser = Parser::from_files(files, "the parser", device, device.inference_precision())?;
        let parser_id = files.parser_fingerprint().context("the model is not a parser")?;
        let cache = recipe.model.syntax.as_ref().and_then(|syntax| syntax.cache.clone());
        let cache = cache.unwrap_or_else(|| folder.join(DEFAULT_FOLDER));
        let folder = cache.join(format!("{parser_id:032x}-{LAYOUT}"));
        Ok(Self { parser, parser_id, known: read_all(&folder), folder, writes: team.leads() })
    }

    pub fn of(&mut self, texts: &[&str]) -> Result<Vec<Arc<Parse>>> {
        let mut seen = HashSet::new();
        let is_new = |text: &&str| !self.known.contains_key(&key(text)) && seen.insert(key(text));
        let new: Vec<&str> = texts.iter().copied().filter(is_new).collect();
        if self.writes && new.len() > SENTENCES_IN_A_FILE {
            let _ = writeln!(io::stderr(), "note: parsing {} sentences", new.len());
        }
        for texts in new.chunks(SENTENCES_IN_A_FILE) {
            let mut contents = Vec::new();
            for (text, parse) in texts.iter().zip(self.parser.parse_for_graphs(texts)?) {
                contents.extend(key(text).to_le_bytes());
                parse.write(&mut contents);
                self.known.insert(key(text), parse.into());
            }
            if self.writes {
                atomic::write_bytes(&self.folder.join(file_name(&contents)), &contents)?;
            }
        }
        Ok(texts.iter().map(|text| self.known[&key(text)].clone()).collect())
    }
}

/// What a damaged or unreadable file held is simply parsed again.
fn read_all(folder: &Path) -> HashMap<u128, Arc<Parse>> {
    let mut known = HashMap::new();
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let contents = fs::read(file.path()).unwrap_or_default();
        let mut rest = if file.file_name() == *file_name(&contents) { &contents[..] } else { &[] };
        while let Some((key, mut after)) = rest.split_first_chunk()
            && let Some(parse) = Parse::read(&mut after)
        {
            known.insert(u128::from_le_bytes(*key), parse.into());
            rest = after;
        }
    }
    known
}
