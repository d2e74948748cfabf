//! Guessing the rest of a correction from its source (Sun et al., 2021).

use emend_engine::Prompt;

/// Output tokens compared when finding the place in the source again.
const CONTEXT: usize = 3;
/// Tokens guessed when nothing but the last place suggests where to go on.
const BLIND_GUESS: usize = 3;

/// What a pass costs beyond its rows' arithmetic, in rows: reading the weights, which its sentences
/// share, and reading one sentence's keys and values.
const WEIGHTS_COST: f32 = 16.0;
const SENTENCE_COST: f32 = 0.25;
const LONGEST_DRAFT: usize = 48;

/// How a batch's guesses have fared.
pub(super) struct Record {
    right: usize,
    wrong: usize,
}

impl Default for Record {
    /// About a sentence of a learner's essay.
    fn default() -> Self {
        Self { right: 23, wrong: 2 }
    }
}

impl Record {
    pub fn add(&mut self, guessed: usize, right: usize) {
        self.right += right;
        self.wrong += usize::from(right < guessed);
    }

    /// The draft length that gains most tokens for the cost. A longer one saves passes, but a wrong
    /// guess wastes the arithmetic after it. So drafts grow as a batch empties, or proves clean.
    pub fn best_length(&self, sentences: usize) -> usize {
        let chance = self.right as f32 / (self.right + self.wrong) as f32;
        let overhead = WEIGHTS_COST / sentences as f32 + SENTENCE_COST;
        let gain = |rows: usize| (1.0 - chance.powi(rows as i32)) / (overhead + rows as f32);
        (1..=LONGEST_DRAFT).take_while(|&rows| gain(rows + 1) > gain(rows)).count()
    }
}

/// Follows an output's progress through its source.
pub(super) struct Drafter {
    /// From the prompt's last token on.
    source: Vec<u32>,
    /// Where the source would go on if the output's last tokens were copies.
    place: usize,
}

impl Drafter {
    pub fn new(prompt: Prompt, framed_source: &[u32]) -> Self {
        Self { source: prompt.draft(framed_source), place: 1 }
    }

    /// The source after the place that best matches the end of `output`.
    pub fn guess(&mut self, output: &[u32]) -> &[u32] {
        let matching = |place: usize| {
            let pairs = self.source[..place].iter().rev().zip(output.iter().rev());
            pairs.take(CONTEXT).take_while(|(source, output)| source == output).count()
        };
        // A longer match counts for more the farther it is, since common words recur by chance.
        let merit =
            |&place: &usize| 4 * matching(place) as isize - place.abs_diff(self.place) as isize;
        let found = (1..=self.source.len()).filter(|&place| matching(place) > 0).max_by_key(merit);
        match found.filter(|place| merit(place) >= 0) {
            Some(place) => {
                self.place = place;
                &self.source[place..]
            }
            // A new word, which most often replaces one.
            None => {
                let rest = &self.source[self.place.min(self.source.len())..];
                &rest[..rest.len().min(BLIND_GUESS)]
            }
        }
    }

    pub fn advance(&mut self, tokens: usize) {
        self.place += tokens;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: [u32; 10] = [0, 10, 11, 12, 13, 14, 11, 15, 16, 2];

    fn guess_after(output: &[u32]) -> Vec<u32> {
        let mut drafter = Drafter::new(Prompt { start: 2, opening: Some(0) }, &SOURCE);
        drafter.advance(output.len() - 1);
        drafter.guess(output).to_vec()
    }

    #[test]
    fn drafts_shrink_in_a_full_batch_and_grow_on_clean_text() {
        let mut record = Record::default();
        assert_eq!([1, 8, 64].map(|sentences| record.best_length(sentences)), [15, 6, 2]);
        record.add(500, 500);
        assert_eq!(record.best_length(64), 15);
        (0..5000).for_each(|_| record.add(3, 0));
        assert_eq!(record.best_length(64), 0);
    }

    #[test]
    fn the_place_is_found_again_after_each_kind_of_edit() {
        assert_eq!(guess_after(&[0]), &SOURCE[1..9], "the start");
        assert_eq!(guess_after(&[0, 10, 99]), [12, 13, 14], "a replacement");
        assert_eq!(guess_after(&[0, 10, 99, 11]), &SOURCE[3..9], "an insertion");
        assert_eq!(guess_after(&[0, 10, 12]), &SOURCE[4..9], "a deletion");
        assert_eq!(guess_after(&[0, 10, 11, 12, 13, 99, 11]), [15, 16], "a repeated word");
        assert!(guess_after(&[99; 20]).is_empty(), "past the end");
    }
}
