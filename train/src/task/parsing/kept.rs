//! Examples that are kept from epoch to epoch, so that the teacher parses each pair once.

use std::collections::HashMap;

use anyhow::Result;
use emend_corpus::source::Pair;

/// For each pair met so far, its example, or `None` if it gives none.
pub(super) struct Kept<E>(HashMap<Pair, Option<E>>);

impl<E: Clone> Kept<E> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    /// The examples of `pairs`, in order. `make` is given only the pairs that are new.
    pub fn examples(
        &mut self,
        pairs: &[Pair],
        make: impl FnOnce(&[Pair]) -> Result<Vec<Option<E>>>,
    ) -> Result<Vec<E>> {
        let new: Vec<Pair> =
            pairs.iter().filter(|pair| !self.0.contains_key(pair)).cloned().collect();
        let made = make(&new)?;
        self.0.extend(new.into_iter().zip(made));
        Ok(pairs.iter().filter_map(|pair| self.0[pair].clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_is_made_once_even_if_it_gives_no_example() {
        let (mut kept, mut made) = (Kept::new(), String::new());
        let mut epoch = |sources: &str| {
            let pair = |source: char| Pair { source: source.into(), target: "x".into() };
            let pairs: Vec<Pair> = sources.chars().map(pair).collect();
            let examples = kept.examples(&pairs, |new| {
                made.extend(new.iter().map(|pair| pair.source.as_str()));
                Ok(new.iter().map(|pair| pair.source.parse::<u8>().ok()).collect())
            });
            examples.unwrap()
        };
        assert_eq!(epoch("1?2"), [1, 2]);
        assert_eq!(epoch("23?12"), [2, 3, 1, 2]);
        assert_eq!(made, "1?23");
    }
}
