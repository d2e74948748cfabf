//! Giving a rewrite back the characters that the model could not read.
//!
//! T5's tokenizer turns `ﬁ` into `fi` and `…` into `...`, and has no token for `{`, `ñ` or an emoji.
//! So its model rewrites a *reading* of the sentence. Both the sentence and the rewrite are compared
//! with that reading, and their changes are merged. Where they collide, the sentence wins.

use std::ops::Range;

use crate::rewrite::Rewrite;

/// Stands in a reading or a rewrite for the tokenizer's unknown token.
pub const UNREADABLE: char = '\u{fffd}';

/// Bytes of the reading, and the bytes of another text that are in their place.
struct Difference {
    read: Range<usize>,
    other: Range<usize>,
}

impl Difference {
    fn overlaps(&self, other: &Self) -> bool {
        self.read.start < other.read.end && other.read.start < self.read.end
    }
}

impl Rewrite {
    /// Turns a rewrite of `reading` into one of the `sentence` that was read. An edit that takes in
    /// a misread character, other than white space, or that writes an unknown one, is undone.
    pub fn restore(&mut self, sentence: &str, reading: &str) {
        if sentence == reading && ![sentence, &self.text].iter().any(|t| t.contains(UNREADABLE)) {
            return;
        }
        // The sentence's own U+FFFD is unknown too, so another of its length stands in for it.
        let losses = differences(reading, &sentence.replace(UNREADABLE, "\u{fffc}"));
        let is_spacing = |loss: &Difference| {
            sentence[loss.other.clone()].trim().is_empty()
                && reading[loss.read.clone()].trim().is_empty()
        };
        let mut edits = Vec::new();
        // Backwards, so that the offsets still to be used stay right.
        for edit in differences(reading, &self.text).into_iter().rev() {
            let collides = losses.iter().any(|loss| loss.overlaps(&edit) && !is_spacing(loss));
            match collides || self.text[edit.other.clone()].contains(UNREADABLE) {
                true => self.splice(edit.other, &reading[edit.read]),
                false => edits.push(edit),
            }
        }
        for loss in losses.iter().rev().filter(|loss| !edits.iter().any(|e| e.overlaps(loss))) {
            let earlier = edits.iter().filter(|edit| edit.read.end <= loss.read.start);
            let start =
                earlier.fold(loss.read.start, |at, edit| at + edit.other.len() - edit.read.len());
            self.splice(start..start + loss.read.len(), &sentence[loss.other.clone()]);
        }
    }

    /// Takes away the `prefix` that the model was given before the `sentence`, if it repeats that.
    pub fn remove_echo(&mut self, prefix: &str, sentence: &str) {
        let prefix = prefix.trim();
        // Each repetition at the start of a text, by where it ends.
        let echoes = |text: &str| {
            let after = |&at: &usize| {
                let (start, rest) = text[at..].trim_start().split_at_checked(prefix.len())?;
                let cuts_word = start.ends_with(char::is_alphanumeric)
                    && rest.starts_with(char::is_alphanumeric);
                (!prefix.is_empty() && start.eq_ignore_ascii_case(prefix) && !cuts_word)
                    .then(|| text.len() - rest.trim_start().len())
            };
            Vec::from_iter(std::iter::successors(Some(0), after))
        };
        let (written, own) = (echoes(&self.text), echoes(sentence));
        self.splice(0..written[written.len().saturating_sub(own.len())], "");
    }

    /// A piece that ended inside `range` now ends with the new text.
    fn splice(&mut self, range: Range<usize>, new: &str) {
        for piece in
            self.pieces.iter_mut().filter(|piece| piece.end > range.start || piece.end == range.end)
        {
            piece.end = piece.end.saturating_sub(range.end) + range.start + new.len();
        }
        self.text.replace_range(range, new);
    }
}

/// Words, runs of white space and runs of other characters that are all the same.
fn units(text: &str) -> Vec<&str> {
    let kind = |c: char| match c {
        _ if c.is_alphanumeric() => 'a',
        _ if c.is_whitespace() => ' ',
        _ => c,
    };
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let unit;
        (unit, rest) = rest.split_at(rest.find(|c| kind(c) != kind(first)).unwrap_or(rest.len()));
        units.push(unit);
    }
    units
}

/// What lies between the units that the two texts share, without the letters that its sides share.
fn differences(reading: &str, other: &str) -> Vec<Difference> {
    let (old, new) = (units(reading), units(other));
    // The most that old[i..] and new[j..] can share. A word counts for more than a space.
    let mut shared = vec![vec![0u32; new.len() + 1]; old.len() + 1];
    for (i, unit) in old.iter().enumerate().rev() {
        let worth = 1 + 2 * unit.trim().len() as u32;
        for j in (0..new.len()).rev() {
            let matched = if *unit == new[j] { shared[i + 1][j + 1] + worth } else { 0 };
            shared[i][j] = matched.max(shared[i + 1][j]).max(shared[i][j + 1]);
        }
    }

    let (mut found, mut i, mut j) = (Vec::new(), 0, 0);
    let mut open = Difference { read: 0..0, other: 0..0 };
    while i < old.len() || j < new.len() {
        if old.get(i) == new.get(j) {
            let [read, other] = [open.read.end, open.other.end].map(|end| end + old[i].len());
            found.push(std::mem::replace(
                &mut open,
                Difference { read: read..read, other: other..other },
            ));
            (i, j) = (i + 1, j + 1);
        } else if i < old.len() && shared[i][j] == shared[i + 1][j] {
            (open.read.end, i) = (open.read.end + old[i].len(), i + 1);
        } else {
            (open.other.end, j) = (open.other.end + new[j].len(), j + 1);
        }
    }
    found.push(open);
    found.retain(|difference| !difference.read.is_empty() || !difference.other.is_empty());
    found.into_iter().map(|difference| narrow(difference, reading, other)).collect()
}

fn narrow(Difference { read, other }: Difference, reading: &str, text: &str) -> Difference {
    fn same_letters(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b && a.is_alphanumeric()).map(|(a, _)| a.len_utf8()).sum()
    }
    let (old, new) = (&reading[read.clone()], &text[other.clone()]);
    let head = same_letters(old.chars().zip(new.chars()));
    let tail = same_letters(old[head..].chars().rev().zip(new[head..].chars().rev()));
    let [read, other] = [read, other].map(|range| range.start + head..range.end - tail);
    Difference { read, other }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::rewrite::Piece;

    /// With a piece for each character, and `?` for the unknown token.
    fn rewrite(text: &str) -> Rewrite {
        let text = text.replace('?', "\u{fffd}");
        let ends = text.char_indices().skip(1).map(|(at, _)| at).chain([text.len(); 2]);
        let pieces = ends.map(|end| Piece { end, log_prob: 0.0 }).collect();
        Rewrite { text, pieces, score: 0.0, finished: true }
    }

    fn read(sentence: &str) -> String {
        let normal = sentence.replace('ﬁ', "fi").replace('…', "...").replace('\u{200b}', "");
        let known = normal.replace(|c: char| "{}ñ🙂\u{fffd}".contains(c), "\u{fffd}");
        Vec::from_iter(known.split_whitespace()).join(" ")
    }

    fn restored(sentence: &str, written: &str) -> Rewrite {
        let mut rewrite = rewrite(written);
        rewrite.restore(sentence, &read(sentence));
        rewrite
    }

    #[test]
    fn misread_characters_come_back_and_edits_beside_them_stay() {
        for (sentence, written, expected) in [
            ("He go to {x} 🙂", "He goes to ?x? ?", "He goes to {x} 🙂"),
            ("He go to {x} 🙂", "He goes to x", "He goes to {x} 🙂"),
            ("A señor go home", "A senor goes home", "A señor goes home"),
            ("A señor go home", "A se or goes home", "A señor goes home"),
            ("Two ﬁle left…", "Two files left...", "Two ﬁles left…"),
            ("Two ﬁle are here…", "Two piles are here.", "Two ﬁle are here…"),
            ("He\tgo  home", "He goes home", "He\tgoes  home"),
            ("He is  , here", "He is, here", "He is, here"),
            ("a do\u{200b}g bark", "a dog barks", "a do\u{200b}g barks"),
            ("He go \u{fffd} home", "He goes home", "He go \u{fffd} home"),
            ("He go home", "He goes ho?me", "He goes home"),
            ("🙂", "", "🙂"),
        ] {
            assert_eq!(restored(sentence, written).text, expected, "{written}");
        }
    }

    #[test]
    fn an_echo_of_the_prefix_is_removed_but_not_the_sentences_own_words() {
        for (prefix, sentence, written, expected) in [
            ("fix: ", "He go.", "Fix: fix: He goes.", "He goes."),
            ("fix: ", "Fix: he go.", "Fix: he goes.", "Fix: he goes."),
            ("fix: ", "Fix: he go.", "fix: Fix: he goes.", "Fix: he goes."),
            ("fix ", "Fixs help.", "Fixes help.", "Fixes help."),
            ("", "He go.", " He goes.", " He goes."),
        ] {
            let mut rewrite = rewrite(written);
            rewrite.remove_echo(prefix, sentence);
            assert_eq!(rewrite.text, expected);
            assert_eq!(rewrite.pieces.last().unwrap().end, expected.len());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_the_model_writes_no_misread_character_is_lost(
            sentence in "[afi .,\t{}ñ🙂ﬁ…\u{200b}\u{fffd}]{0,16}",
            written in "[afi .,?]{0,16}",
        ) {
            prop_assert_eq!(&restored(&sentence, &read(&sentence)).text, &sentence);
            let Rewrite { text, pieces, .. } = restored(&sentence, &written);
            let misread = |text: &str| text.replace(|c: char| "afi .,\t".contains(c), "");
            prop_assert_eq!(misread(&text), misread(&sentence));
            prop_assert!(pieces.is_sorted_by_key(|piece| piece.end));
            prop_assert!(pieces.iter().all(|piece| text.is_char_boundary(piece.end)));
            prop_assert_eq!(pieces.last().unwrap().end, text.len());
        }
    }
}
