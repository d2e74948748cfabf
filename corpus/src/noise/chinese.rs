//! Errors in Chinese, by the rules of `tables/chinese.txt`. They need no words and no tags.

use std::ops::Range;
use std::sync::LazyLock;

use emend_text::cherrant::pinyin;
use emend_text::chinese::is_han;
use rand::Rng;
use rand::seq::IteratorRandom;

use super::{Corruption, table};

pub(super) const CHARACTERS_PER_ERROR: f64 = 18.0;
/// Characters on each side of an error that no other may change, so that it can be recognised.
const CONTEXT: usize = 2;

struct Kind {
    name: &'static str,
    share: f64,
    rules: Vec<Rule>,
}

struct Rule {
    right: Vec<char>,
    wrong: &'static str,
}

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let mut kinds: Vec<Kind> = Vec::new();
    for line in table::lines(include_str!("../../tables/chinese.txt")) {
        let mut fields = line.split(' ');
        if let Some(name) = fields.next().filter(|&name| name != "+") {
            let share = fields.next().and_then(|share| share.parse().ok()).expect("a share");
            kinds.push(Kind { name, share, rules: Vec::new() });
        }
        kinds.last_mut().expect("a kind").rules.extend(fields.map(|rule| {
            let (right, wrong) = rule.split_once('>').expect("right>wrong");
            Rule { right: right.chars().collect(), wrong }
        }));
    }
    kinds
});

impl Rule {
    fn matches(&self, text: &[char]) -> bool {
        let fits = |(&wanted, &c): (&char, &char)| match wanted.is_ascii_digit() {
            true => is_han(c),
            false => wanted == c,
        };
        text.len() >= self.right.len() && self.right.iter().zip(text).all(fits)
    }

    /// What is written in place of `matched`. `None` if a character has no homophone.
    fn apply(&self, matched: &[char], rng: &mut impl Rng) -> Option<String> {
        let bound = |digit| Some(matched[self.right.iter().position(|&c| c == digit)?]);
        let write = |c: char| match c {
            '~' => pinyin::homophones(bound('1')?).choose(rng),
            '0'..='9' => bound(c),
            _ => Some(c),
        };
        self.wrong.chars().map(write).collect()
    }
}

/// A place where a rule applies.
struct Site {
    characters: Range<usize>,
    rule: &'static Rule,
    kind: &'static str,
}

/// Every site in `text`, in a random order in which each kind comes first as often as its share.
fn shuffled_sites(text: &[char], rng: &mut impl Rng) -> Vec<Site> {
    let mut queue = Vec::new();
    for Kind { name, share, rules } in KINDS.iter() {
        let mut sites = Vec::new();
        for rule in rules {
            let starts = (0..text.len()).filter(|&start| rule.matches(&text[start..]));
            let site =
                |start| Site { characters: start..start + rule.right.len(), rule, kind: name };
            sites.extend(starts.map(site));
        }
        // As for English, exponential waiting times sample without replacement.
        let weight = share / sites.len() as f64;
        queue.extend(sites.into_iter().map(|site| (-rng.random::<f64>().ln() / weight, site)));
    }
    queue.sort_by(|a, b| a.0.total_cmp(&b.0));
    queue.into_iter().map(|(_, site)| site).collect()
}

/// `sentence` with up to `count` errors.
pub(super) fn corrupt(sentence: &str, count: usize, rng: &mut impl Rng) -> Corruption {
    let text: Vec<char> = sentence.chars().collect();
    let (mut reserved, mut errors) = (vec![false; text.len() + CONTEXT], Vec::new());
    for site in shuffled_sites(&text, rng) {
        if errors.len() == count {
            break;
        }
        let Range { start, end } = site.characters;
        if reserved[start..end].contains(&true) {
            continue;
        }
        let right = &text[start..end];
        let wrong = site.rule.apply(right, rng);
        if let Some(wrong) = wrong.filter(|wrong| wrong.chars().ne(right.iter().copied())) {
            reserved[start.saturating_sub(CONTEXT)..end + CONTEXT].fill(true);
            errors.push((site, wrong));
        }
    }
    errors.sort_by_key(|(site, _)| site.characters.start);
    let (mut written, mut done) = (String::new(), 0);
    for (site, wrong) in &errors {
        written.extend(&text[done..site.characters.start]);
        written += wrong;
        done = site.characters.end;
    }
    written.extend(&text[done..]);
    Corruption { text: written, kinds: errors.iter().map(|(site, _)| site.kind).collect() }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use emend_text::chinese::is_mark;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn every_rule_changes_what_it_matches() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for rule in KINDS.iter().flat_map(|kind| &kind.rules) {
            let fill =
                |&c: &char| c.to_digit(10).map_or(c, |n| ['是', '一', '个', '人'][n as usize - 1]);
            let right: Vec<char> = rule.right.iter().map(fill).collect();
            assert!(rule.matches(&right));
            let wrong = rule.apply(&right, &mut rng).expect(rule.wrong);
            assert!(!wrong.is_empty() && wrong != String::from_iter(right), "{}", rule.wrong);
        }
    }

    #[test]
    fn one_sentence_can_get_every_kind_of_error() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let sentence = "我认为他已经在北京住了大约一年，是一位很好的老师。";
        let errors: Vec<Corruption> = (0..300).map(|_| corrupt(sentence, 1, &mut rng)).collect();
        assert!(errors.iter().all(|error| error.kinds.len() == 1 && error.text != sentence));
        let kinds: HashSet<&str> = errors.iter().map(|error| error.kinds[0]).collect();
        assert_eq!(kinds.len(), KINDS.len());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_chinese_is_corrupted(text in "[我的了在𠮷，。 aB12~>]{0,40}", seed: u64) {
            let noisy = corrupt(&text, 5, &mut ChaCha8Rng::seed_from_u64(seed));
            let rest = |text: &str| text.replace(|c| is_han(c) || is_mark(c) || c == ',', "");
            prop_assert_eq!(rest(&noisy.text), rest(&text));
        }
    }
}
