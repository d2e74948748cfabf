//! Telling other languages from English, however badly it is spelt.

use super::lexicon::{self, Class};
use crate::token;

/// Frequent words of other languages in the Latin script that are not everyday English.
const FOREIGN: Class = Class(
    "aber auch auf das dem der des ein eine einen habe heute ich ist mit nicht sehr sich sie sind \
     und von wir zu au aux avec ce cette dans de du elle est et il je la le les mais ne nous pas \
     que qui suis sur tu un une vous como con del el ella en es esta las lo los mi muy para pero \
     por se su una y che di gli ho mio molto non sono da em eu meu muito os um uma een het ik \
     niet voor zijn att det har ikke inte jag jeg och og jest nie bir bu ve dan ini itu saya \
     tidak yang danke den er gibt guten hier kein nach noch oder vielen wie zum beaucoup \
     bonjour bien fait merci oui bueno buenos gracias hola tengo tiene ciao grazie obrigado",
);

/// English function words that are just as frequent in some other language.
const AMBIGUOUS: Class =
    Class("a also am an as at be do for has her i im in is me no of on so to was we will");

/// Whether `sentence` is evidently not English. In doubt it is English, and so gets checked.
pub(crate) fn is_foreign(sentence: &str) -> bool {
    is_mostly_another_script(sentence) || has_foreign_vocabulary(sentence)
}

/// Whether `sentence` has a function word that other languages lack, or nothing but known words.
///
/// A short sentence amid foreign ones needs this much to count as English.
pub(crate) fn looks_english(sentence: &str) -> bool {
    let words = token::words(sentence);
    words.iter().any(|word| lexicon::is_function_word(word) && !AMBIGUOUS.contains(word))
        || words.iter().all(|word| lexicon::is_vocabulary(word) && !FOREIGN.contains(word))
}

fn is_mostly_another_script(sentence: &str) -> bool {
    // An ideograph or syllable says about as much as three letters.
    let weight = |c: char| if c >= '\u{3000}' { 3 } else { 1 };
    let foreign: usize =
        sentence.chars().filter(|&c| token::is_foreign_letter(c)).map(weight).sum();
    foreign > sentence.bytes().filter(u8::is_ascii_alphabetic).count()
}

fn has_foreign_vocabulary(sentence: &str) -> bool {
    let (mut words, mut english, mut foreign) = (0, 0, 0);
    let mut unknown = Vec::new();
    for (index, word) in token::words(sentence).into_iter().enumerate() {
        let is_name = index > 0 && token::is_capitalised(word);
        if is_name || word.contains(|c: char| c.is_numeric() || token::is_foreign_letter(c)) {
            continue;
        }
        words += 1;
        if FOREIGN.contains(word) || !word.is_ascii() {
            foreign += 1;
        } else if lexicon::is_function_word(word) {
            english += usize::from(!AMBIGUOUS.contains(word));
        } else if !lexicon::is_vocabulary(word) {
            unknown.push(word);
        }
    }
    let strange = foreign + unknown.len();
    // Trying every slip of a word is slow, and a few words tell as much as all.
    let sample = &unknown[..unknown.len().min(8)];
    let is_misspelt = || sample.iter().filter(|word| is_slip(word)).count() * 2 > sample.len();
    match foreign {
        0 => english == 0 && words >= 5 && strange * 5 > words * 4 && !is_misspelt(),
        1 => english == 0 && words >= 3 && strange * 3 >= words * 2 && !is_misspelt(),
        _ if english == 0 => strange * 5 >= words * 2,
        _ => foreign > english * 2 && strange * 3 >= words * 2,
    }
}

/// Whether the ASCII `word` is one edit away from a common word. Most very short words are.
fn is_slip(word: &str) -> bool {
    let is_common = |parts: &[&str]| lexicon::COMMON.contains(&parts.concat());
    let is_slip_at = |at: usize| {
        let (head, tail) = word.split_at(at);
        let rest = tail.get(1..).unwrap_or("");
        let is_swapped = tail.len() > 1 && is_common(&[head, &rest[..1], &tail[..1], &rest[1..]]);
        let mut letters = ('a'..='z').map(String::from);
        is_swapped
            || is_common(&[head, rest])
            || letters.any(|letter| {
                is_common(&[head, &letter, tail]) || is_common(&[head, &letter, rest])
            })
    };
    word.len() < 4 || (word.len() < 16 && (0..=word.len()).any(is_slip_at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_languages_are_recognised() {
        for sentence in [
            "Der Zug kommt heute leider später an.",
            "Nous avons mangé une pomme dans le jardin.",
            "Mi hermano trabaja en una tienda.",
            "Huomenna menemme yhdessä kauppaan ostamaan ruokaa.",
            "Поезд опаздывает.",
            "我在 Oak Street 买了一个 USB 风扇。",
        ] {
            assert!(is_foreign(sentence), "{sentence}");
        }
    }

    #[test]
    fn poor_or_borrowed_english_is_english() {
        for sentence in [
            "Thx.",
            "i realy lik swiming evry wekend",
            "Evrybody shuld lern the langwich.",
            "Maria de la Cruz order a café au lait with her friend.",
            "The word 猫 mean cat.",
        ] {
            assert!(!is_foreign(sentence), "{sentence}");
        }
    }
}
