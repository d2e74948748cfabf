//! What a re-ranker chooses from, and how its models read each choice.
//!
//! A candidate is a hypothesis after the review, so whichever wins has passed every guard, and
//! what is scored is what would be printed.

use std::ops::Range;

use crate::correction::Candidate;
use crate::edit::{self, Edit};
use crate::review::SpellCheck;
use crate::segment::{Layout, Sentence};
use crate::{token, tokenized};

/// A sentence in the text of its passage.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub text: &'a str,
    pub sentence: &'a Sentence,
    pub layout: Layout,
}

/// A version of a sentence as ordinary text, with markup hidden and stand-ins for protected spans.
pub struct Reading(String);

impl Reading {
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Tokens as the benchmarks have them.
    pub fn words(&self) -> Vec<&str> {
        tokenized::split(&self.0).into_iter().map(|range| &self.0[range]).collect()
    }
}

impl Listing<'_> {
    /// The distinct `hypotheses`, best first, and the source. With the least confidence for
    /// `spelling`, each comes after its respelt version, which has the same score.
    pub fn candidates(self, hypotheses: Vec<Candidate>, spelling: Option<f32>) -> Vec<Candidate> {
        // A source that the search did not find is taken to be as likely as the last that it did.
        let lowest = hypotheses.iter().map(|candidate| candidate.score).reduce(f32::min);
        let source = Candidate::new(Vec::new(), lowest.unwrap_or(0.0));
        let check = spelling.map(|least| SpellCheck::new(self.text, self.sentence, least));
        let (mut candidates, mut seen) = (Vec::new(), Vec::new());
        for plain in hypotheses.into_iter().chain([source]) {
            let respelt =
                |check: &SpellCheck| Candidate::new(check.after(&plain.edits), plain.score);
            for candidate in check.as_ref().map(respelt).into_iter().chain([plain]) {
                let text = edit::apply(self.text, self.sentence.span.clone(), &candidate.edits);
                if !seen.contains(&text) {
                    seen.push(text);
                    candidates.push(candidate);
                }
            }
        }
        candidates
    }

    /// The sentence after `edits`.
    pub fn read(self, edits: &[Edit]) -> Reading {
        let Self { text, sentence, layout } = self;
        let is_kept = |place: &Range<usize>| {
            edits.iter().all(|edit| edit.end <= place.start || place.end <= edit.start)
        };
        let tokens = sentence.tokens.iter().enumerate().filter(|(_, token)| is_kept(&token.source));
        let kept = tokens.map(|(at, token)| (token.source.clone(), sentence.word(at), Some(at)));
        let new = edits.iter().map(|edit| (edit.start..edit.end, edit.replacement.as_str(), None));
        let mut parts: Vec<(Range<usize>, &str, Option<usize>)> = kept.chain(new).collect();
        parts.sort_by_key(|(place, ..)| (place.start, place.end));

        let (mut joined, mut done, mut follows_token) = (String::new(), sentence.span.start, false);
        for (place, part, index) in parts {
            let is_spaced = match index {
                Some(index) if follows_token && layout != Layout::Tokenized => {
                    sentence.space_before(index)
                }
                _ => text[done.min(place.start)..place.start].contains(char::is_whitespace),
            };
            joined.extend(is_spaced.then_some(' '));
            let is_shouted = sentence.shouted && index.is_none();
            let calm = |c: char| if is_shouted { c.to_ascii_lowercase() } else { c };
            joined.extend(part.chars().map(token::straighten).map(calm));
            (done, follows_token) = (place.end, index.is_some());
        }
        Reading(match layout {
            Layout::Tokenized => tokenized::detokenize(&joined),
            _ => Vec::from_iter(joined.split_whitespace()).join(" "),
        })
    }
}
