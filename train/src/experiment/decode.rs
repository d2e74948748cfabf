//! Running a model on a test set as the paper does: plainly, with its limits on length.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, ensure};
use emend_infer::{Corrector, Parser, Rewriter, Search};
use emend_text::detection::{Format, Printer};
use emend_text::segment::{Layout, Mode};

const MOST_ENGLISH_WORDS: usize = 63;
const MOST_CHINESE_CHARACTERS: usize = 126;
/// A longer Chinese input is divided into sentences.
const MOST_UNDIVIDED_CHARACTERS: usize = 63;

/// Corrects space-tokenised sentences.
pub(super) fn english(
    model: impl Rewriter,
    search: Search,
    sources: &[String],
) -> Result<Vec<String>> {
    let is_short = |text: &str| text.split_whitespace().count() <= MOST_ENGLISH_WORDS;
    let sources: Vec<&str> = sources.iter().map(String::as_str).collect();
    correct(model, search, Layout::Tokenized, &sources, is_short)
}

pub(super) fn chinese(
    model: impl Rewriter,
    search: Search,
    sources: &[String],
) -> Result<Vec<String>> {
    let is_short = |text: &str| text.chars().count() <= MOST_CHINESE_CHARACTERS;
    let parts: Vec<Vec<&str>> = sources.iter().map(|source| divide(source)).collect();
    let mut outputs = correct(model, search, Layout::Lines, &parts.concat(), is_short)?.into_iter();
    let join = |parts: &Vec<&str>| outputs.by_ref().take(parts.len()).collect::<String>();
    // A tab would become a column of the output file.
    Ok(parts.iter().map(join).map(|output| output.replace('\t', "")).collect())
}

/// Cuts a long input after 。, ？ and ！, and any closing quotation marks.
fn divide(text: &str) -> Vec<&str> {
    let mut starts = vec![0];
    if text.chars().count() > MOST_UNDIVIDED_CHARACTERS {
        let mut has_ended = false;
        for (at, character) in text.char_indices() {
            if "。？！".contains(character) {
                has_ended = true;
            } else if has_ended && !"”’」』".contains(character) {
                has_ended = false;
                starts.push(at);
            }
        }
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// A sentence stays as it is unless both it and its correction are short.
fn correct(
    model: impl Rewriter,
    search: Search,
    layout: Layout,
    sources: &[&str],
    is_short: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let corrector =
        Corrector { mode: Mode { layout, plain: true }, search, ..Corrector::new(model) };
    let line = |source: &&str| format!("{}\n", if is_short(source) { source } else { "" });
    let corrected = corrector.correct(&sources.iter().map(line).collect::<String>())?.corrected();
    ensure!(corrected.lines().count() == sources.len(), "the model changed the number of lines");
    let choose = |(source, output): (&&str, &str)| {
        String::from(if is_short(source) && is_short(output) { output } else { source })
    };
    Ok(sources.iter().zip(corrected.lines()).map(choose).collect())
}

/// Each token with `c` or `i`, as `emend detect --tokenized --format labels` prints it.
pub(super) fn detect(parser: &Parser, sources: &[String]) -> Result<String> {
    let mut labels = Vec::new();
    let mut printer = Printer::new(&mut labels, Format::Labels, Layout::Tokenized);
    let input = Cursor::new(sources.join("\n") + "\n");
    parser.detect(input, Path::new("the test set"), Layout::Tokenized, |window| {
        Ok(window.into_iter().try_for_each(|part| printer.print(part))?)
    })?;
    printer.finish()?;
    Ok(String::from_utf8(labels)?)
}

#[cfg(test)]
mod tests {
    use emend_text::rewrite::{Piece, Rewrite};

    use super::*;

    /// Replaces one text with another in every sentence.
    struct Replace(&'static str, &'static str);

    impl Rewriter for Replace {
        fn rewrite(&self, sentences: &[&str], _: &Search) -> Result<Vec<Vec<Rewrite>>> {
            let rewrite = |sentence: &&str| {
                let text = sentence.replacen(self.0, self.1, 1);
                let pieces = vec![Piece { end: text.len(), log_prob: 0.0 }];
                vec![Rewrite { text, pieces, score: 0.0, finished: true }]
            };
            Ok(sentences.iter().map(rewrite).collect())
        }

        fn fits(&self, _: &str) -> bool {
            true
        }
    }

    #[test]
    fn a_source_or_an_output_of_64_words_leaves_the_source() {
        let sentence = |start: &str, more| format!("{start}{}", " on".repeat(more));
        let run = |model, source: &String| {
            english(model, Search::default(), &[String::new(), source.clone()]).unwrap().remove(1)
        };
        let [short, full, long] = [61, 62, 63].map(|more| sentence("go", more));
        assert_eq!(run(Replace("go", "we go"), &short), sentence("we go", 61));
        assert_eq!(run(Replace("go", "we go"), &full), full);
        assert_eq!(run(Replace("go ", ""), &long), long);
    }

    #[test]
    fn only_long_chinese_is_corrected_sentence_by_sentence() {
        let text = |word: &str, count| format!("他说：“{word}好吗？！”").repeat(count);
        assert_eq!(divide(&text("你", 7)), [text("你", 1).as_str(); 7]);
        let outputs =
            chinese(Replace("你", "您"), Search::default(), &[text("你", 6), text("你", 20)]);
        assert_eq!(outputs.unwrap(), [text("您", 1) + &text("你", 5), text("您", 20)]);
    }
}
