//! Guessing the rest of a correction from its source (Sun et al., 2021).

use emend_engine::{Candidate, Prompt};

/// Output tokens compared when finding the place in the source again.
const CONTEXT: usize = 3;

/// Reading the weights takes as long as this many rows' arithmetic. The two mostly overlap.
const WEIGHTS_COST: f32 = 16.0;
/// Reading one sentence's keys and values, in rows.
const SENTENCE_COST: f32 = 0.2;
const LONGEST_DRAFT: usize = 48;

/// What a guess rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Footing {
    /// The output ends as some stretch of the source does.
    Matched,
    /// Nothing but the last place suggests where to go on.
    Blind,
}

/// How a batch's guesses have fared: the right and the wrong ones, for each footing.
pub(super) struct Record([[usize; 2]; 2]);

impl Default for Record {
    /// About a sentence of a learner's essay.
    fn default() -> Self {
        Self([[23, 2], [4, 3]])
    }
}

impl Record {
    pub fn add(&mut self, footing: Footing, guessed: usize, agreed: usize) {
        let [right, wrong] = &mut self.0[footing as usize];
        *right += agreed;
        *wrong += usize::from(agreed < guessed);
    }

    /// The draft length that gains most tokens for the cost. A longer one saves passes, but a wrong
    /// guess wastes the arithmetic after it. So drafts grow as a batch empties, or proves clean.
    pub fn best_length(&self, footing: Footing, sentences: usize) -> usize {
        let [right, wrong] = self.0[footing as usize];
        let chance = right as f32 / (right + wrong) as f32;
        let cost = |rows: f32| rows.hypot(WEIGHTS_COST / sentences as f32) + SENTENCE_COST;
        let gain = |rows: usize| (1.0 - chance.powi(rows as i32)) / cost(rows as f32);
        (1..=LONGEST_DRAFT).take_while(|&rows| gain(rows + 1) > gain(rows)).count()
    }
}

/// Follows an output's progress through its source.
pub(super) struct Drafter {
    /// From the prompt's last token on.
    source: Vec<u32>,
    /// The source, with the changes that the model has been seen to want.
    expected: Vec<u32>,
    /// Where the source would go on if the output's last tokens were copies.
    place: usize,
    /// The place of each token of the last draft.
    drafted: Vec<usize>,
}

impl Drafter {
    pub fn new(prompt: Prompt, framed_source: &[u32]) -> Self {
        let source = prompt.draft(framed_source);
        Self { expected: source.clone(), source, place: 1, drafted: Vec::new() }
    }

    /// Appends as many guesses to `output` as the `budget` for their footing allows.
    pub fn extend(&mut self, output: &mut Vec<u32>, budget: impl Fn(Footing) -> usize) -> Footing {
        let footing;
        (self.place, footing) = self.find_place(output, self.place);
        self.drafted.clear();
        let mut place = self.place;
        for _ in 0..budget(footing) {
            let Some(&token) = self.expected.get(place) else { break };
            output.push(token);
            self.drafted.push(place);
            place = match token == self.source[place] {
                true => place + 1,
                false => self.find_place(output, place + 1).0,
            };
        }
        footing
    }

    /// The place after the stretch of the source that best matches the end of `output`.
    fn find_place(&self, output: &[u32], near: usize) -> (usize, Footing) {
        let matching = |place: usize| {
            let pairs = self.source[..place].iter().rev().zip(output.iter().rev());
            pairs.take(CONTEXT).take_while(|(source, output)| source == output).count()
        };
        // A longer match counts for more the farther it is, since common words recur by chance.
        let merit = |&place: &usize| 4 * matching(place) as isize - place.abs_diff(near) as isize;
        let found = (1..=self.source.len()).filter(|&place| matching(place) > 0).max_by_key(merit);
        match found.filter(|place| merit(place) >= 0) {
            Some(place) => (place, Footing::Matched),
            // A new word, which most often replaces one.
            None => (near, Footing::Blind),
        }
    }

    /// Moves past the `agreed` guesses and the choice after them. The rejected rows were computed
    /// too, and where they depart from the draft they show the sentence's later edits.
    pub fn review(&mut self, draft: &[u32], choices: &[Candidate], agreed: usize) {
        self.place = match self.drafted.get(agreed) {
            Some(&place) => place + 1,
            None => self.drafted.last().map_or(self.place + 1, |&place| place + 2),
        };
        for row in agreed + 1..draft.len() {
            // A choice that follows a token which the model would not write means little.
            if choices[row - 1].token == draft[row - 1] {
                self.expected[self.drafted[row]] = choices[row].token;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: [u32; 10] = [0, 10, 11, 12, 13, 14, 11, 15, 16, 2];

    fn drafter() -> Drafter {
        Drafter::new(Prompt { start: 2, opening: Some(0) }, &SOURCE)
    }

    fn guess(drafter: &mut Drafter, output: &[u32]) -> Vec<u32> {
        let mut tokens = output.to_vec();
        drafter.extend(&mut tokens, |_| LONGEST_DRAFT);
        tokens.split_off(output.len())
    }

    fn guess_after(output: &[u32]) -> Vec<u32> {
        guess(&mut Drafter { place: output.len(), ..drafter() }, output)
    }

    #[test]
    fn a_rejected_draft_shows_the_later_edits() {
        let second_guess = |choices: [u32; 9]| {
            let mut drafter = drafter();
            let first = guess(&mut drafter, &[0]);
            drafter.review(&first, &choices.map(|token| Candidate { token, log_prob: 0.0 }), 0);
            guess(&mut drafter, &[0, choices[0]])
        };
        // The 77 follows a token that the model rejects, so it is not believed.
        assert_eq!(second_guess([99, 77, 12, 13, 14, 11, 15, 16, 2]), &SOURCE[2..9]);
        assert_eq!(second_guess([99, 11, 12, 88, 14, 11, 15, 16, 2]), [11, 12, 88, 14, 11, 15, 16]);
        assert_eq!(second_guess([99, 11, 12, 14, 14, 11, 15, 16, 2]), [11, 12, 14, 11, 15, 16]);
    }

    #[test]
    fn drafts_shrink_in_a_full_batch_and_grow_on_clean_text() {
        let mut record = Record::default();
        let lengths = |record: &Record, footing| [1, 8, 64].map(|n| record.best_length(footing, n));
        let [alone, few, many] = lengths(&record, Footing::Matched);
        assert!(alone > few && few > many && many <= 1, "{alone}, {few}, {many}");
        assert!(lengths(&record, Footing::Blind)[0] < alone);
        record.add(Footing::Matched, 500, 500);
        assert!(lengths(&record, Footing::Matched)[2] > few);
        assert_eq!(lengths(&record, Footing::Blind)[2], 0);
        (0..5000).for_each(|_| record.add(Footing::Matched, 3, 0));
        assert_eq!(lengths(&record, Footing::Matched)[2], 0);
    }

    #[test]
    fn the_place_is_found_again_after_each_kind_of_edit() {
        assert_eq!(guess_after(&[0]), &SOURCE[1..9], "the start");
        assert_eq!(guess_after(&[0, 10, 99]), &SOURCE[3..9], "a replacement");
        assert_eq!(guess_after(&[0, 10, 99, 11]), &SOURCE[3..9], "an insertion");
        assert_eq!(guess_after(&[0, 10, 12]), &SOURCE[4..9], "a deletion");
        assert_eq!(guess_after(&[0, 10, 11, 12, 13, 99, 11]), [15, 16], "a repeated word");
        assert!(guess_after(&[99; 20]).is_empty(), "past the end");
    }
}
