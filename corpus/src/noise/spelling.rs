//! Misspellings by ear and by finger.

/// Letters, and what someone who spells by ear writes for them. `$` is the end of the word.
#[rustfmt::skip]
const SOUNDS: &[(&str, &str)] = &[
    ("ie", "ei"), ("ei", "ie"), ("ea", "ee"), ("ea", "e"), ("ee", "ea"), ("ee", "e"), ("ai", "a"),
    ("ai", "ia"), ("ou", "o"), ("ou", "u"), ("au", "ua"), ("au", "o"), ("oa", "o"), ("ua", "a"),
    ("ph", "f"), ("ck", "k"), ("ck", "c"), ("ch", "sh"), ("wh", "w"), ("wr", "r"), ("gh", "g"),
    ("ght", "gth"), ("ght", "ht"), ("gn", "ng"), ("sc", "s"), ("xc", "x"), ("dg", "g"),
    ("qu", "q"), ("cq", "q"), ("tch", "ch"), ("mn", "m"), ("rn", "n"), ("mp", "np"), ("mb", "m"),
    ("ce", "se"), ("ci", "si"), ("se", "ce"), ("si", "ci"), ("tion", "sion"), ("sion", "tion"),
    ("tion", "cion"), ("tion", "ton"), ("cial", "tial"), ("tial", "cial"), ("ence", "ance"),
    ("ance", "ence"), ("ent", "ant"), ("ant", "ent"), ("able", "ible"), ("ible", "able"),
    ("ary$", "ery"), ("ery$", "ary"), ("ory$", "ery"), ("or$", "er"), ("er$", "ar"), ("ar$", "er"),
    ("ful$", "full"), ("ous$", "us"), ("ious", "ous"), ("ely$", "ly"), ("ally$", "ly"),
    ("ly$", "ley"), ("ly$", "lly"), ("le$", "el"), ("al$", "el"), ("al$", "le"), ("e$", ""),
    ("y$", "ie"), ("ies$", "ys"), ("ied$", "yed"), ("ure", "er"), ("ur", "er"), ("ir", "er"),
    ("ity", "ety"), ("ys", "is"), ("m$", "me"), ("p$", "pe"), ("t$", "te"), ("ter", "tr"),
];
const VOWEL_SWAPS: [(char, char); 8] = [
    ('a', 'e'),
    ('e', 'a'),
    ('e', 'i'),
    ('i', 'e'),
    ('o', 'a'),
    ('o', 'u'),
    ('u', 'o'),
    ('i', 'a'),
];
const KEYBOARD: [&str; 3] = ["qwertyuiop", "asdfghjkl", "zxcvbnm"];

/// British spellings and their American counterparts, as parts of words.
#[rustfmt::skip]
const VARIANTS: &[(&str, &str)] = &[
    ("our", "or"), ("ise", "ize"), ("isi", "izi"), ("isa", "iza"), ("yse", "yze"), ("tre", "ter"),
    ("bre", "ber"), ("fence", "fense"), ("cence", "cense"), ("tence", "tense"), ("ctise", "ctice"),
    ("elled", "eled"), ("elling", "eling"), ("eller", "eler"), ("ellor", "elor"), ("ellous", "elous"),
    ("alled", "aled"), ("fil", "fill"), ("rol", "roll"), ("til", "till"), ("ilful", "illful"),
    ("alment", "allment"), ("gement", "gment"), ("ageing", "aging"), ("grey", "gray"), ("ae", "e"),
    ("oe", "e"), ("mme", "m"), ("ogue", "og"), ("moul", "mol"), ("scep", "skep"), ("mum", "mom"),
    ("sulph", "sulf"), ("ussed", "used"), ("ussing", "using"), ("itted", "ited"), ("rned", "rnt"),
    ("keable", "kable"), ("nium", "num"), ("enquir", "inquir"), ("viser", "visor"),
];

/// Whether one word is the British spelling of the other. In doubt, it says yes.
pub fn are_variants(a: &str, b: &str) -> bool {
    let respells = |from: &str, to: &str, british: &str, american: &str| {
        from.len() + american.len() == to.len() + british.len()
            && from.match_indices(british).any(|(at, _)| splice(from, at, british, american) == to)
    };
    VARIANTS.iter().any(|(uk, us)| respells(a, b, uk, us) || respells(b, a, uk, us))
}

/// Spellings that sound like `word`: other letters, other weak vowels, and wrong doubling.
pub fn phonetic(word: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    if !is_long_enough(word) {
        return spellings;
    }
    let ended = format!("{word}$");
    for (right, wrong) in SOUNDS {
        for (at, _) in ended.match_indices(right) {
            spellings.push(splice(&ended, at, right, wrong).replace('$', ""));
        }
    }
    let letters: Vec<char> = word.chars().collect();
    let is_vowel = |letter| "aeiou".contains(letter);
    for at in 1..letters.len() - 1 {
        let (before, letter, after) = (letters[at - 1], letters[at], letters[at + 1]);
        let mut respell = |wrong: &str| spellings.push(splice(word, at, &word[at..=at], wrong));
        if letter == after {
            // Listed thrice, as the commonest slip of all.
            (0..3).for_each(|_| respell(""));
        } else if is_vowel(before) && is_vowel(after) && "cflmnprst".contains(letter) {
            respell(&format!("{letter}{letter}"));
        } else if letters.len() > 5 && !is_vowel(before) && !is_vowel(after) {
            for (_, wrong) in VOWEL_SWAPS.iter().filter(|swap| swap.0 == letter) {
                respell(&wrong.to_string());
            }
        }
    }
    spellings
}

/// Typing slips after the first letter: one dropped, two swapped, or a neighbouring key struck.
pub fn mistyped(word: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    if !is_long_enough(word) {
        return spellings;
    }
    for at in 1..word.len() {
        let letter = &word[at..=at];
        spellings.push(splice(word, at, letter, ""));
        if let Some(next) = word.get(at + 1..at + 2) {
            spellings.push(splice(word, at, &word[at..at + 2], &format!("{next}{letter}")));
        }
        // Alternating the kinds by position keeps these two rarer than drops and swaps.
        let neighbour = KEYBOARD.iter().find_map(|row| {
            let key = row.find(letter)?;
            row.get(key + 1..key + 2).or(row.get(key.checked_sub(1)?..key))
        });
        match (neighbour, (at + word.len()) % 3) {
            (Some(key), 0) => spellings.push(splice(word, at, letter, key)),
            (Some(key), 1) => spellings.push(splice(word, at, "", key)),
            _ => {}
        }
    }
    spellings
}

/// A misspelt short word could have been any of several.
fn is_long_enough(word: &str) -> bool {
    (4..=20).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn splice(word: &str, at: usize, old: &str, new: &str) -> String {
    [&word[..at], new, &word[at + old.len()..]].concat()
}
