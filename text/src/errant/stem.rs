//! The Lancaster stemmer (Paice, 1990), with the rules that NLTK uses.

use std::sync::LazyLock;

/// In order of priority. `ce[pt]iv` turns the ending `cept` into `ceiv`. A rule with `*`
/// applies only to a word that no rule has changed, and one with `.` is the last to apply.
const TABLE: &str = "\
    *[ia]. *[a]. b[b]. y[tic]s. [ic] n[c]t d[d]. [ied]y ce[ed]ss. ee[d]. [ed] [hood] [e] \
    lie[f]v. [if] [ing] [iag]y. [ag] g[g]. *[th]. [guish]ct. [ish] *[i]. [i]y i[j]d. fu[j]s. \
    u[j]d. o[j]d. he[j]r. ver[j]t. mi[sj]t. n[j]d. [j]s. [ifiabl]. [iabl]y. [abl] [ibl]. b[il]l \
    c[l]. [iful]y. [ful] [ul]. [ial] [ual] [al] l[l]. [ium]. *[um]. [ism] m[m]. [sion]j \
    [xion]ct. [ion] [ian] [an] een[]. [en] n[n]. [ship] p[p]. [er] ear[]. [ar]. [or] [ur] r[r]. \
    t[r] [ier]y [ies]y s[is]. [is] [ness] ss[]. [ous] *[us]. *[s] s[]. pl[icat]y. [at] [ment] \
    [ent] [ant] ri[pt]b. or[pt]b. duc[t]. sum[pt]. ce[pt]iv. ol[ut]v. sist[]. [ist] t[t]. [iqu]. \
    og[u]. [siv]j eiv[]. [iv] bl[y] [ily]y ply[]. [ly] og[y]. ph[y]. om[y]. op[y]. [ity] [ety] \
    l[ty]. [istry]. [ary] [ory] [ify]. n[cy]t [acy] [iz] y[z]s.";

static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| TABLE.split(' ').filter_map(Rule::parse).collect());

struct Rule {
    kept: &'static str,
    removed: &'static str,
    added: &'static str,
    needs_intact_word: bool,
    is_final: bool,
}

impl Rule {
    fn parse(text: &'static str) -> Option<Self> {
        let (kept, rest) = text.trim_matches(['*', '.']).split_once('[')?;
        let (removed, added) = rest.split_once(']')?;
        let (needs_intact_word, is_final) = (text.starts_with('*'), text.ends_with('.'));
        Some(Self { kept, removed, added, needs_intact_word, is_final })
    }

    fn apply(&self, word: &str) -> Option<String> {
        let stem = word.strip_suffix(self.removed)?;
        (stem.ends_with(self.kept) && is_acceptable(stem)).then(|| [stem, self.added].concat())
    }
}

/// The stem of a lower-case `word`.
pub(super) fn stem(word: &str) -> String {
    let mut stem = word.to_owned();
    // NLTK looks up rules by the last of the leading letters, so `well-known` stays whole.
    while stem.chars().take_while(|c| c.is_alphabetic()).last() == stem.chars().last() {
        let mut rules = RULES.iter().filter(|rule| !rule.needs_intact_word || stem == word);
        let Some((rule, next)) = rules.find_map(|rule| Some((rule, rule.apply(&stem)?))) else {
            break;
        };
        stem = next;
        if rule.is_final {
            break;
        }
    }
    stem
}

/// Two letters if the first is a vowel, or else three with a vowel among them.
fn is_acceptable(stem: &str) -> bool {
    let mut vowels = stem.chars().map(|letter| "aeiouy".contains(letter));
    matches!(
        (vowels.next(), vowels.next(), vowels.next()),
        (Some(true), Some(_), _) | (_, Some(true), Some(_)) | (_, _, Some(true))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_read() {
        assert_eq!(RULES.len(), TABLE.split_whitespace().count());
    }

    #[test]
    fn endings_go_until_a_rule_stops_or_too_little_is_left() {
        for (word, expected) in [
            ("maximum", "maxim"),
            ("presumably", "presum"),
            ("multiply", "multiply"),
            ("provision", "provid"),
            ("owed", "ow"),
            ("ear", "ear"),
            ("string", "string"),
            ("well-known", "well-known"),
            ("", ""),
        ] {
            assert_eq!(stem(word), expected);
        }
    }
}
