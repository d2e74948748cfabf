//! Guessing the rest of a correction from its source (Sun et al., 2021).

/// Output tokens compared when finding the place in the source again.
const CONTEXT: usize = 3;
/// Tokens guessed when nothing but the last place suggests where to go on.
const BLIND_GUESS: usize = 3;

/// Follows an output's progress through its source.
pub(super) struct Drafter<'a> {
    /// From `<s>`, without `</s>`: nothing follows that, so it is never fed.
    source: &'a [u32],
    /// Where the source would go on if the output's last tokens were copies.
    place: usize,
}

impl<'a> Drafter<'a> {
    pub fn new(framed_source: &'a [u32]) -> Self {
        Self { source: &framed_source[..framed_source.len() - 1], place: 1 }
    }

    /// The source after the place that best matches the end of `output`.
    pub fn guess(&mut self, output: &[u32]) -> &'a [u32] {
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

    fn guess_after(output: &[u32]) -> &'static [u32] {
        let mut drafter = Drafter::new(&SOURCE);
        drafter.advance(output.len() - 1);
        drafter.guess(output)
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
