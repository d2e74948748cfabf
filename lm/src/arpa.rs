//! The ARPA text format, as KenLM and SRILM write it.
//!
//! ```text
//! \data\
//! ngram 1=COUNT
//! ngram 2=COUNT
//!
//! \1-grams:
//! LOG_PROB  WORD  [LOG_BACKOFF]
//!
//! \2-grams:
//! LOG_PROB  WORD WORD
//!
//! \end\
//! ```

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use emend_text::lines::{self, Error};

use crate::image::Image;
use crate::table::split_key;
use crate::trie::Trie;
use crate::{LOG_ZERO, MAX_ORDER, UNKNOWN, Weights};

const DATA: &str = r"\data\";
const FINISH: &str = r"\end\";

/// What an unknown word costs in a model without `<unk>`, as in KenLM.
const MISSING_UNKNOWN: Weights = Weights { prob: -100.0, backoff: 0.0 };

/// The line that opens `level`, or that ends the file after the last one.
fn heading(level: usize, order: usize) -> String {
    if level < order { format!(r"\{}-grams:", level + 1) } else { FINISH.to_owned() }
}

pub fn read(path: &Path) -> Result<Image> {
    let mut reader = Reader { lines: lines::open(path)?, line: String::new(), number: 0 };
    let builder = reader.model().map_err(|cause| match cause.downcast::<Error>() {
        Ok(placed) => placed,
        Err(cause) => Error::at_line(path, reader.number.max(1), cause),
    })?;
    builder.finish().with_context(|| lines::display_name(path))
}

struct Reader<Lines> {
    lines: Lines,
    line: String,
    number: usize,
}

impl<Lines: Iterator<Item = Result<String, Error>>> Reader<Lines> {
    /// Moves to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool> {
        for line in &mut self.lines {
            self.line = line?;
            self.number += 1;
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn line(&self) -> &str {
        self.line.trim_ascii()
    }

    fn model(&mut self) -> Result<Builder> {
        let counts = self.header()?;
        let mut builder = Builder::new(counts.len());
        for (level, &count) in counts.iter().enumerate() {
            self.expect(&heading(level, counts.len()))?;
            self.section(level, count, &mut builder)?;
        }
        self.expect(FINISH)?;
        ensure!(!self.advance()?, "there is text after {FINISH}");
        Ok(builder)
    }

    fn expect(&mut self, heading: &str) -> Result<()> {
        if self.line() != heading {
            let is_cut = heading.starts_with(self.line()) && self.lines.next().is_none();
            ensure!(!is_cut, "truncated: the file ends within {heading}");
            bail!("expected {heading}, found `{:.40}`", self.line());
        }
        Ok(())
    }

    /// The number of n-grams promised for each level. Anything before `\data\` is a comment.
    fn header(&mut self) -> Result<Vec<usize>> {
        while self.line() != DATA {
            ensure!(self.advance()?, "not a language model: the file ends without a {DATA} line");
        }
        let mut counts = Vec::new();
        loop {
            ensure!(self.advance()?, "truncated: the file ends within its header");
            if self.line().starts_with('\\') && !counts.is_empty() {
                return Ok(counts);
            }
            let n = counts.len() + 1;
            let unspaced: String = self.line().split_ascii_whitespace().collect();
            let count = unspaced.strip_prefix(&format!("ngram{n}=")).and_then(|c| c.parse().ok());
            let fault = || format!("expected `ngram {n}=COUNT`, found `{:.40}`", self.line());
            counts.push(count.with_context(fault)?);
            ensure!(n <= MAX_ORDER, "the order may be at most {MAX_ORDER}");
        }
    }

    /// Reads one level's n-grams, and stops on the next heading.
    fn section(&mut self, level: usize, count: usize, builder: &mut Builder) -> Result<()> {
        let n = level + 1;
        let truncated =
            |read| format!("truncated: the file ends after {read} of {count} {n}-grams");
        let mut read = 0;
        loop {
            ensure!(self.advance()?, "{}, without {FINISH}", truncated(read));
            if self.line().starts_with('\\') {
                ensure!(
                    read == count,
                    "the header promises {count} {n}-grams, but there are {read}"
                );
                return Ok(());
            }
            if let Err(cause) = builder.add(level, self.line()) {
                // A last line that makes no sense was cut short.
                let is_last = self.lines.next().is_none();
                bail!(if is_last { truncated(read) } else { cause.to_string() });
            }
            read += 1;
        }
    }
}

struct Builder {
    trie: Trie,
    weights: Vec<Vec<Weights>>,
}

impl Builder {
    fn new(order: usize) -> Self {
        Self { trie: Trie::new(order), weights: vec![Vec::new(); order] }
    }

    fn add(&mut self, level: usize, line: &str) -> Result<()> {
        let n = level + 1;
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        ensure!(
            (n + 1..=n + 2).contains(&fields.len()),
            "expected a probability, a {n}-gram and perhaps a back-off, found {} fields",
            fields.len()
        );
        let prob = logarithm(fields[0], "probability")?;
        ensure!(prob <= 0.0, "the log probability {prob} is above zero");
        let backoff = fields.get(n + 1).map_or(Ok(0.0), |field| logarithm(field, "back-off"))?;
        ensure!(backoff == 0.0 || n < self.trie.order(), "the longest n-grams take no back-off");

        let words = &fields[1..=n];
        let is_new = self.intern(words)? as usize == self.weights[level].len();
        ensure!(is_new, "`{}` is listed twice", words.join(" "));
        self.weights[level].push(Weights { prob, backoff });
        self.weigh_new_suffixes(level);
        Ok(())
    }

    fn intern(&mut self, words: &[&str]) -> Result<u32> {
        let last = words.len() - 1;
        if last == 0 {
            return Ok(self.trie.intern_word(words[0]));
        }
        let id_of = |word: &str| {
            self.trie.find_word(word).with_context(|| format!("`{word}` is not among the 1-grams"))
        };
        let mut context = 0;
        for (level, word) in words[..last].iter().enumerate() {
            let fault = || format!("its context `{}` is not listed", words[..last].join(" "));
            context = self.trie.find(level, context, id_of(word)?).with_context(fault)?;
        }
        let word = id_of(words[last])?;
        Ok(self.trie.intern(last, context, word))
    }

    /// SRILM may prune an n-gram's suffix, which the trie then puts back. Giving it the probability
    /// that backing off would reach leaves every score as it was.
    fn weigh_new_suffixes(&mut self, below: usize) {
        for level in 1..below {
            for gram in &self.trie.grams(level)[self.weights[level].len()..] {
                let [context, suffix] =
                    [gram.context, gram.suffix].map(|id| self.weights[level - 1][id as usize]);
                let prob = context.backoff + suffix.prob;
                self.weights[level].push(Weights { prob, backoff: 0.0 });
            }
        }
    }

    fn finish(mut self) -> Result<Image> {
        if self.trie.intern_word(UNKNOWN) as usize == self.weights[0].len() {
            self.weights[0].push(MISSING_UNKNOWN);
        }
        let (words, levels) = self.trie.into_parts();
        Image::pack(&words, levels, self.weights)
    }
}

fn logarithm(field: &str, name: &str) -> Result<f32> {
    match field.parse::<f32>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(f32::NEG_INFINITY) => Ok(LOG_ZERO),
        _ => bail!("the {name} `{field:.40}` is not a number"),
    }
}

/// Numbers get just the digits that read back to the same bits.
pub fn write(image: &Image, out: &mut impl Write) -> Result<()> {
    let order = image.counts().len();
    let vocabulary = image.words()?;
    writeln!(out, "{DATA}")?;
    for (count, n) in image.counts().iter().zip(1..) {
        writeln!(out, "ngram {n}={count}")?;
    }
    for level in 0..order {
        writeln!(out, "\n{}", heading(level, order))?;
        for entry in image.table(level).entries() {
            let words = spell(image, &vocabulary, level, entry.slot);
            write!(out, "{}\t{}", entry.weights.prob, words.context("the model is damaged")?)?;
            if entry.weights.backoff != 0.0 {
                write!(out, "\t{}", entry.weights.backoff)?;
            }
            writeln!(out)?;
        }
    }
    Ok(writeln!(out, "\n{FINISH}")?)
}

/// The words of the n-gram in `slot`, found by following its contexts down the levels.
fn spell(
    image: &Image,
    vocabulary: &[Option<&str>],
    level: usize,
    mut slot: u32,
) -> Option<String> {
    let mut words = [""; MAX_ORDER];
    for level in (1..=level).rev() {
        let (context, word) = split_key(image.table(level).key(slot)?);
        words[level] = (*vocabulary.get(word as usize)?)?;
        slot = context;
    }
    words[0] = (*vocabulary.get(slot as usize)?)?;
    Some(words[..=level].join(" "))
}
