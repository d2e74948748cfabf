//! Whether two words are forms or spellings of one word. Case is ignored.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::lexicon::is_vocabulary;

/// Forms that spelling does not reveal, one family between commas.
const IRREGULAR: &str = "be am is are was were been being,have has had having,do does did done,\
    go goes went gone,arise arose,bear bore born borne,become became,begin began begun,bend bent,\
    bind bound,bite bit bitten,bleed bled,blow blew blown,break broke broken,breed bred,\
    bring brought brang brung,build built,buy bought,catch caught,choose chose chosen,cling clung,\
    come came,creep crept,deal dealt,die dying,dig dug,draw drew drawn,drink drank drunk,\
    drive drove driven,eat ate,fall fell,feed fed,feel felt,fight fought,find found,flee fled,\
    fling flung,fly flew flown flies,forbid forbade,freeze froze frozen,get got gotten,give gave,\
    grind ground,grow grew grown,hang hung,hide hid hidden,hold held,keep kept,kneel knelt,\
    know knew known,lead led,leave left,lend lent,lie lay laid lain lying,light lit,lose lost,\
    make made,meet met,pay paid,ride rode ridden,ring rang rung,rise rose,run ran,say said,\
    see saw,seek sought,sell sold,send sent,shake shook,shine shone,shoot shot,\
    shrink shrank shrunk,sing sang sung,sink sank sunk,sit sat,sleep slept,slide slid,sling slung,\
    speak spoke spoken,speed sped,spend spent,spin spun,spit spat,spring sprang sprung,\
    stand stood,steal stole stolen,stick stuck,sting stung,stink stank stunk,strike struck,\
    swear swore sworn,sweep swept,swim swam swum,swing swung,take took,teach taught,\
    tear tore torn,tell told,think thought,throw threw thrown,tread trod,wake woke woken,\
    wear wore worn,weave wove woven,weep wept,win won,wind wound,write wrote written,cactus cacti,\
    calf calves,crisis crises,criterion criteria,foot feet,fungus fungi,goose geese,half halves,\
    knife knives,leaf leaves,life lives,loaf loaves,louse lice,man men,mouse mice,person people,\
    phenomenon phenomena,shelf shelves,thief thieves,tooth teeth,wife wives,wolf wolves,\
    woman women,good well better best,bad worse worst,far farther further,you u,your ur";

/// The number of each irregular form's family.
static FAMILIES: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
    let families = IRREGULAR.split(',').enumerate();
    families.flat_map(|(number, forms)| forms.split(' ').map(move |form| (form, number))).collect()
});

/// What may stand before an irregular form, as in `overwrote` and `understood`.
const PREFIXES: [&str; 11] =
    ["", "a", "for", "mis", "misunder", "out", "over", "re", "un", "under", "with"];

/// Spellings of one sound, each with the letters that stand for it. The first match counts.
const SOUNDS: [(&str, &str); 16] = [
    ("ought", "ot"),
    ("ough", "uf"),
    ("igh", "i"),
    ("ould", "ud"),
    ("ow", "o"),
    ("dg", "j"),
    ("ge", "je"),
    ("kn", "n"),
    ("wr", "r"),
    ("ph", "f"),
    ("sch", "sk"),
    ("ch", "ch"),
    ("ce", "se"),
    ("ci", "si"),
    ("c", "k"),
    ("z", "s"),
];

const ENDINGS: &[&str] = &[
    "s", "es", "'s", "ed", "d", "ing", "ly", "ally", "er", "r", "est", "st", "en", "n", "ren",
    "al", "ful", "ness", "ment", "ion", "ation", "ity", "ive", "ous", "ance", "ence", "ant", "ent",
    "ce", "t", "ic", "y", "nt", "n't",
];

/// Edits of one letter, or swaps of two neighbours, that turn `a` into `b`.
pub(crate) fn distance(a: &str, b: &str) -> usize {
    let (a, b) = (a.to_ascii_lowercase().into_bytes(), b.to_ascii_lowercase().into_bytes());
    let mut row: Vec<usize> = (0..=b.len()).collect();
    let (mut above, mut two_above) = (row.clone(), row.clone());
    for i in 0..a.len() {
        std::mem::swap(&mut two_above, &mut above);
        std::mem::swap(&mut above, &mut row);
        row[0] = i + 1;
        for j in 0..b.len() {
            let mut cost =
                (above[j] + usize::from(a[i] != b[j])).min(above[j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                cost = cost.min(two_above[j - 1] + 1);
            }
            row[j + 1] = cost;
        }
    }
    row[b.len()]
}

/// Whether `a` could be a misspelling of `b`: at most two letters in five differ, or half
/// those of a long word.
pub(crate) fn is_close(a: &str, b: &str) -> bool {
    let longest = a.len().max(b.len());
    let allowed = if longest >= 8 { longest / 2 } else { (longest * 2 / 5).max(1) };
    // A slip hardly changes the length: `lowercases` is no attempt at `lowers`.
    a.len().abs_diff(b.len()) <= allowed.min(3) && distance(a, b) <= allowed
}

/// Whether `a` could be `b` spelt by ear, as `enuf` is `enough`.
pub(crate) fn sound_alike(a: &str, b: &str) -> bool {
    let consonants = consonant_sounds(a);
    consonants.len() >= 2 && consonants == consonant_sounds(b)
}

/// The consonants that are heard in `word`, after an `a` if it starts with a vowel.
fn consonant_sounds(word: &str) -> Vec<char> {
    let word = word.to_ascii_lowercase();
    let (mut rest, mut heard) = (word.as_str(), String::new());
    while let Some(first) = rest.chars().next() {
        let letter = &rest[..first.len_utf8()];
        let found = SOUNDS.into_iter().find(|(spelling, _)| rest.starts_with(spelling));
        let (spelling, sound) = found.unwrap_or((letter, letter));
        heard += sound;
        rest = &rest[spelling.len()..];
    }
    let is_vowel = |c: char| "aeiou".contains(c);
    let mut sounds = Vec::from_iter(heard.starts_with(is_vowel).then_some('a'));
    sounds.extend(heard.chars().filter(|&c| !is_vowel(c) && c != 'y'));
    sounds.dedup();
    sounds
}

/// Whether `a` and `b` are forms of one word, counting invented ones such as `goed`.
pub(crate) fn share_stem(a: &str, b: &str) -> bool {
    let (a, b) = (stems(a), stems(b));
    let is_irregular_after = |prefix: &str| {
        let family = |stem: &String| FAMILIES.get(stem.strip_prefix(prefix)?);
        a.iter().filter_map(family).any(|found| b.iter().any(|stem| family(stem) == Some(found)))
    };
    let is_shared = |prefix: &&str| a[0].starts_with(prefix) && b[0].starts_with(prefix);
    a.iter().any(|stem| b.contains(stem))
        || PREFIXES.into_iter().filter(is_shared).any(is_irregular_after)
}

/// The word, and whatever it may have been before it took an ending.
fn stems(word: &str) -> Vec<String> {
    let word = word.to_ascii_lowercase();
    let mut stems = vec![word.clone()];
    for stem in ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending)) {
        match stem.as_bytes() {
            [] | [_] => continue,
            [.., b'i'] => stems.push(format!("{}y", &stem[..stem.len() - 1])),
            [.., x, y] if x == y && y.is_ascii() => stems.push(stem[..stem.len() - 1].to_owned()),
            _ => stems.push(format!("{stem}e")),
        }
        stems.push(stem.to_owned());
    }
    stems
}

/// Whether `b` is another form or spelling of `a`.
pub(crate) fn are_alike(a: &str, b: &str) -> bool {
    is_close(a, b)
        || share_stem(a, b)
        || (sound_alike(a, b) && !(is_vocabulary(a) && is_vocabulary(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_counts_once() {
        assert_eq!(
            [distance("teh", "The"), distance("", "ab"), distance("kitten", "sitting")],
            [1, 2, 3]
        );
    }

    #[test]
    fn words_spelt_by_ear_sound_alike() {
        for (a, b) in [("enuf", "enough"), ("nolege", "knowledge"), ("Fone", "phone")] {
            assert!(sound_alike(a, b), "{a} {b}");
        }
        assert!(!sound_alike("serde", "served") && !sound_alike("ui", "you"));
    }

    #[test]
    fn forms_of_one_word_share_a_stem() {
        for (a, b) in [
            ("goed", "went"),
            ("city", "cities"),
            ("stop", "stopping"),
            ("using", "used"),
            ("is", "were"),
            ("overwrited", "overwrote"),
            ("dont", "doesn't"),
        ] {
            assert!(share_stem(a, b), "{a} {b}");
        }
        assert!(!are_alike("kubectl", "cuddle") && !are_alike("dog", "cat"));
    }
}
