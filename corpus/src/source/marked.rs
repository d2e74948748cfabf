//! Sentences with their errors written inline: `He {go|goes} to {|the} park{,|} every day.`

const CLOSING_PUNCTUATION: [char; 12] =
    ['.', ',', ';', ':', '!', '?', ')', ']', '"', '\'', '”', '’'];

/// A parsed line.
#[derive(Debug)]
pub struct Marked {
    start: String,
    marks: Vec<Mark>,
}

/// One `{wrong|right}` and the text up to the next.
#[derive(Debug)]
struct Mark {
    wrong: String,
    right: String,
    after: String,
}

impl Marked {
    pub fn parse(line: &str) -> Result<Self, &'static str> {
        let mut pieces = line.split('{');
        let start = plain_text(pieces.next().unwrap_or_default())?;
        let marks = pieces.map(Mark::parse).collect::<Result<_, _>>()?;
        Ok(Self { start, marks })
    }

    /// The sentence with each error for which `keep_error` says so, and the others corrected.
    /// An empty side may leave a run of spaces.
    pub fn render(&self, mut keep_error: impl FnMut() -> bool) -> String {
        let mut text = self.start.clone();
        // Whether an empty side was the last thing written.
        let mut at_gap = false;
        for mark in &self.marks {
            let side = if keep_error() { &mark.wrong } else { &mark.right };
            at_gap |= side.is_empty();
            for piece in [side, &mark.after].into_iter().filter(|piece| !piece.is_empty()) {
                if at_gap && starts_with_closing_punctuation(piece) {
                    text.truncate(text.trim_end().len());
                }
                text.push_str(piece);
                at_gap = false;
            }
        }
        text
    }
}

impl Mark {
    /// Parses what follows an opening brace.
    fn parse(piece: &str) -> Result<Self, &'static str> {
        let (sides, after) = piece.split_once('}').ok_or("a { is not closed")?;
        let (wrong, right) = sides
            .split_once('|')
            .filter(|(_, right)| !right.contains('|'))
            .ok_or("braces need exactly one bar, as in {wrong|right}")?;
        Ok(Self { wrong: wrong.to_owned(), right: right.to_owned(), after: plain_text(after)? })
    }
}

fn plain_text(text: &str) -> Result<String, &'static str> {
    if text.contains('}') { Err("a } has no opening brace") } else { Ok(text.to_owned()) }
}

/// A mark that a letter or digit follows opens something instead: `"Hello`, `.5`.
fn starts_with_closing_punctuation(text: &str) -> bool {
    text.strip_prefix(CLOSING_PUNCTUATION)
        .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sides(line: &str) -> [String; 2] {
        let marked = Marked::parse(line).unwrap();
        [true, false].map(|keep_error| marked.render(|| keep_error))
    }

    #[test]
    fn an_empty_side_leaves_no_space_before_closing_punctuation() {
        assert_eq!(sides("We met {there|}."), ["We met there.", "We met."]);
        assert_eq!(sides("Yes {so|}{|,} do"), ["Yes so do", "Yes, do"]);
        assert_eq!(sides("\"Go {to|}\" now"), ["\"Go to\" now", "\"Go\" now"]);
    }

    #[test]
    fn other_spaces_before_punctuation_stay() {
        assert_eq!(sides("Use {the |}\"a\""), ["Use the \"a\"", "Use \"a\""]);
        assert_eq!(sides("Why{ ?|?}"), ["Why ?", "Why?"]);
    }

    #[test]
    fn malformed_braces_are_refused() {
        for line in ["a {b|c", "a b|c}", "a {b}", "{a|b|c}", "{a|{b|c}}", "{a|b}}"] {
            assert!(Marked::parse(line).is_err(), "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_side_is_the_text_with_its_words(
            marks in prop::collection::vec(["[aé ]{0,3}", "[bß ]{0,3}", "[c |]{0,3}"], 0..5),
        ) {
            let line: String = marks.iter().map(|[a, b, c]| format!("{{{a}|{b}}}{c}")).collect();
            let side = |n: usize| marks.iter().map(|mark| mark[n].clone() + &mark[2]).collect();
            let expected: [String; 2] = [side(0), side(1)];
            prop_assert_eq!(sides(&line), expected);
        }

        #[test]
        fn no_brace_survives_parsing(line in "[{|}é .]{0,8}") {
            if Marked::parse(&line).is_ok() {
                let has_brace = sides(&line).concat().contains(['{', '}']);
                prop_assert!(!has_brace);
            }
        }
    }
}
