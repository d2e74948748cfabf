//! Scores `tree::tokenize` against a treebank's words, given each sentence's `# text` line.
//!
//! `cargo run -p emend-text --example tokens -- en_ewt-ud-dev.conllu`
//!
//! Sentences that are split differently go to standard error.

use std::collections::HashSet;
use std::ops::Range;

use emend_text::score::Counts;
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};

/// Where each word lies in the sentence without its white space.
fn spans(tree: &Tree) -> HashSet<Range<usize>> {
    let mut end = 0;
    let span = |form: &str| {
        let start = end;
        end += form.split_whitespace().map(str::len).sum::<usize>();
        start..end
    };
    tree.forms().into_iter().map(span).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("expected a CoNLL-U file")?;
    let mut counts = Counts::default();
    for gold in conll::open(path.as_ref(), Columns::Forms)? {
        let gold = gold?;
        let ours = Tree::from_text(gold.text().ok_or("a sentence has no `# text` line")?);
        counts.correct += spans(&ours).intersection(&spans(&gold)).count();
        counts.proposed += ours.words.len();
        counts.gold += gold.words.len();
        if ours.forms() != gold.forms() {
            eprintln!("- {}\n+ {}", gold.forms().join(" "), ours.forms().join(" "));
        }
    }
    let (precision, recall) = (100.0 * counts.precision(), 100.0 * counts.recall());
    let f1 = 2.0 * precision * recall / (precision + recall);
    println!("precision {precision:.2}, recall {recall:.2}, F1 {f1:.2}, of {} words", counts.gold);
    Ok(())
}
