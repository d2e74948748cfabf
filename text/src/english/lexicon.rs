//! Word lists. The long ones are described in `assets/words/README.md`.

use std::cmp::Ordering;

/// Sorted words, one a line, searched in place so that start-up parses nothing.
pub(crate) struct List(&'static [u8]);

pub(crate) static COMMON: List = List(include_bytes!("../../../assets/words/common.txt"));
pub(crate) static RARE: List = List(include_bytes!("../../../assets/words/rare.txt"));
pub(crate) static NAMES: List = List(include_bytes!("../../../assets/words/names.txt"));
pub(crate) static COMMON_NAMES: List =
    List(include_bytes!("../../../assets/words/common-names.txt"));
pub(crate) static REGIONAL: List = List(include_bytes!("../../../assets/words/regional.txt"));
/// Each line has a word, a space, and how often the word is used.
pub(crate) static FREQUENT: List = List(include_bytes!("../../../assets/words/frequent.txt"));
static BRITISH_DIFFERENCE: List =
    List(include_bytes!("../../../assets/words/british-difference.txt"));

impl List {
    /// Ignores case and a final `'s`.
    pub fn contains(&self, word: &str) -> bool {
        let word = word.to_ascii_lowercase();
        self.contains_exactly(word.strip_suffix("'s").unwrap_or(&word))
    }

    fn contains_exactly(&self, word: &str) -> bool {
        let word = word.as_bytes();
        let is_break = |byte: &u8| *byte == b'\n';
        let mut lines = self.0;
        while !lines.is_empty() {
            let middle = lines.len() / 2;
            let start = lines[..middle].iter().rposition(is_break).map_or(0, |at| at + 1);
            let end =
                lines[middle..].iter().position(is_break).map_or(lines.len(), |at| middle + at);
            lines = match word.cmp(&lines[start..end]) {
                Ordering::Equal => return true,
                Ordering::Less => &lines[..start],
                Ordering::Greater => lines.get(end + 1..).unwrap_or_default(),
            };
        }
        false
    }

    pub fn starting_with(&self, initial: u8) -> impl Iterator<Item = &'static str> {
        let lines = self.0.split(|&byte| byte == b'\n');
        let from = lines.skip_while(move |line| line.first() != Some(&initial));
        from.take_while(move |line| line.first() == Some(&initial)).flat_map(str::from_utf8)
    }
}

/// Whether `word` is ordinary vocabulary: listed, and not only as a name.
pub(crate) fn is_vocabulary(word: &str) -> bool {
    COMMON.contains(word)
        || RARE.contains(word)
        || REGIONAL.contains(word)
        || ARTICLES.contains(word)
}

/// Whether the alphabetic `word`, in this very case, is in a large British dictionary.
pub(crate) fn is_british(word: &str) -> bool {
    let is_listed = COMMON.contains_exactly(word) || RARE.contains_exactly(word);
    is_listed != BRITISH_DIFFERENCE.contains_exactly(word)
}

/// A closed class of words, separated by spaces.
pub(crate) struct Class(pub &'static str);

impl Class {
    /// Ignores case.
    pub fn contains(&self, word: &str) -> bool {
        self.0.split(' ').any(|member| member.eq_ignore_ascii_case(word))
    }
}

pub(crate) const ARTICLES: Class = Class("a an the");
pub(crate) const SUBJECTS: Class = Class("i you he she it we they there");
pub(crate) const PREPOSITIONS: Class = Class(
    "about above across after against along among around as at before behind below between by \
     down during for from in inside into like near of off on onto out over since through \
     throughout to toward towards under until up upon with within without",
);
pub(crate) const CONJUNCTIONS: Class = Class(
    "although and because but if nor or so than that though unless when where whereas whether which while who",
);
pub(crate) const AUXILIARIES: Class = Class(
    "am are be been being can cannot could did do does had has have having is may might must \
     shall should was were will would",
);
pub(crate) const DETERMINERS: Class = Class(
    "all another any both each every few fewer her his its less little many more most much my no \
     other others our some such their these this those your",
);
const OTHER_FUNCTION_WORDS: Class =
    Class("also him how me not one them then too us very what whom whose why");
pub(crate) const NUMBERS: Class = Class(
    "zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
     sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety \
     hundred thousand million billion",
);
/// Acronyms that people type in lower case, and that are nothing else when they do.
pub(crate) const ACRONYMS: Class = Class("bbc cd dvd eu tv uk usa");
/// Contractions typed without their apostrophe, where that gives no everyday word.
pub(crate) const BARE_CONTRACTIONS: Class = Class(
    "aint arent cant couldnt didnt doesnt dont hadnt hasnt havent hes im isnt ive shes shouldnt \
     thats theres theyre theyve wasnt werent weve whats whos wont wouldnt youre youve",
);
const NEGATIVES: Class = Class(
    "barely cannot hardly neither never no nobody none nor not nothing nowhere unless without",
);

/// Whether `word` denies something.
pub(crate) fn is_negative(word: &str) -> bool {
    NEGATIVES.contains(word)
        || word.ends_with("n't")
        || (word.ends_with("nt") && BARE_CONTRACTIONS.contains(word))
}

/// Whether `word` carries grammar rather than meaning. Contractions of such words count.
pub(crate) fn is_function_word(word: &str) -> bool {
    let head = word.split('\'').next().unwrap_or(word);
    let classes = [
        ARTICLES,
        SUBJECTS,
        PREPOSITIONS,
        CONJUNCTIONS,
        AUXILIARIES,
        DETERMINERS,
        OTHER_FUNCTION_WORDS,
        BARE_CONTRACTIONS,
    ];
    word.ends_with("n't") || classes.iter().any(|class| class.contains(head))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_words_are_found_and_others_are_not() {
        for list in [&COMMON, &RARE, &NAMES, &COMMON_NAMES, &REGIONAL] {
            let words: Vec<&str> = str::from_utf8(list.0).unwrap().lines().collect();
            assert!(words.is_sorted());
            for word in words.iter().step_by(97).chain(words.last()) {
                assert!(list.contains(word), "{word}");
                assert!(!list.contains(&format!("{word}qx")));
            }
            assert!(!list.contains(""));
        }
        assert!(NAMES.contains("London's") && !is_vocabulary("London"));
    }

    #[test]
    fn the_british_dictionary_minds_case_and_region() {
        assert!(BRITISH_DIFFERENCE.0.trim_ascii().split(|&byte| byte == b'\n').is_sorted());
        for word in ["the", "colour", "organize", "London", "café", "zymurgy"] {
            assert!(is_british(word), "{word}");
        }
        for word in ["The", "color", "london", "informations"] {
            assert!(!is_british(word), "{word}");
        }
    }
}
