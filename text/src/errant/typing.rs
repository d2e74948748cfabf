//! Error types for a corrector's own edits, whose spans stay as they are.

use super::{Analyses, Change, classify};
use crate::correction::Correction;
use crate::edit::Edit;
use crate::segment::Layout;
use crate::token_edits::TokenEdits;
use crate::tree::Tree;

/// An edit that changes no token changes only white space.
const SPACING: &str = "R:ORTH";

/// Gives every candidate's edits their types. `parse` sees only the sentences that have edits.
pub fn add_types<E>(
    corrections: &mut [Correction],
    layout: Layout,
    parse: impl FnOnce(&mut [Tree]) -> Result<(), E>,
) -> Result<(), E> {
    let candidates = candidates(corrections, layout);
    let texts = candidates.iter().flat_map(|(view, _)| [&view.source, &view.target]);
    let texts: Vec<String> = texts.map(|tokens| tokens.join(" ")).collect();
    let analyses = Analyses::new(texts.iter().map(String::as_str), parse)?;
    for ((view, edits), pair) in candidates.into_iter().zip(texts.chunks(2)) {
        let (source, target) = (analyses.words(&pair[0]), analyses.words(&pair[1]));
        set_types(&view, edits, |change| classify(source, target, change));
    }
    Ok(())
}

/// Without a parser, a type says only whether tokens are added, removed or replaced.
pub fn add_operations(corrections: &mut [Correction], layout: Layout) {
    for (view, edits) in candidates(corrections, layout) {
        set_types(&view, edits, |change| change.uncategorised().to_owned());
    }
}

fn candidates(corrections: &mut [Correction], layout: Layout) -> Vec<(TokenEdits, &mut [Edit])> {
    let mut found = Vec::new();
    for Correction { source, sentences, language, .. } in corrections {
        for sentence in sentences {
            for candidate in sentence.candidates.iter_mut().filter(|one| !one.edits.is_empty()) {
                let view = TokenEdits::new(
                    source,
                    sentence.span.clone(),
                    &candidate.edits,
                    layout,
                    *language,
                );
                found.push((view, &mut candidate.edits[..]));
            }
        }
    }
    found
}

fn set_types(view: &TokenEdits, edits: &mut [Edit], kind: impl Fn(&Change) -> String) {
    edits.iter_mut().for_each(|edit| edit.kind = Some(SPACING.to_owned()));
    for (change, indices) in &view.changes {
        let kind = kind(change);
        edits[indices.clone()].iter_mut().for_each(|edit| edit.kind = Some(kind.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::correction::{Candidate, Checked};

    #[test]
    fn each_edit_is_typed_in_its_sentence_and_clean_sentences_are_not_parsed() {
        let source = "Fine. We must  recieve it";
        let edit = |start: usize, end: usize, replacement: &str| Edit {
            start,
            end,
            original: source[start..end].to_owned(),
            replacement: replacement.to_owned(),
            confidence: 1.0,
            kind: None,
        };
        let checked = |span, edits| Checked { span, candidates: vec![Candidate::new(edits, 0.0)] };
        let edits = vec![edit(13, 15, " "), edit(15, 22, "receive"), edit(25, 25, ".")];
        let sentences = vec![checked(0..5, vec![]), checked(6..25, edits)];
        let mut corrections =
            [Correction { source: source.into(), sentences, ..Default::default() }];
        let tag = |trees: &mut [Tree]| {
            assert_eq!(trees.len(), 2);
            for word in trees.iter_mut().flat_map(|tree| &mut tree.words) {
                (word.lemma, word.xpos) = (word.form.clone(), word.form.clone());
            }
            Ok::<_, ()>(())
        };
        add_types(&mut corrections, Layout::Prose, tag).unwrap();
        let types = corrections[0].edits().into_iter().filter_map(|edit| edit.kind);
        assert_eq!(Vec::from_iter(types), ["R:ORTH", "R:SPELL", "M:PUNCT"]);
    }
}
