//! Whether two words are forms or spellings of one word. Case is ignored.

use super::lexicon::Class;

/// Forms that spelling does not reveal, one family between commas.
const IRREGULAR: &str = "be am is are was were been being,have has had having,do does did done,\
    go goes went gone,become became,begin began begun,bite bit bitten,blow blew blown,\
    break broke broken,bring brought,build built,buy bought,catch caught,choose chose chosen,\
    come came,die dying,dig dug,draw drew drawn,drink drank drunk,drive drove driven,eat ate,\
    fall fell,feed fed,feel felt,fight fought,find found,fly flew flown flies,\
    forget forgot forgotten,freeze froze frozen,get got gotten,give gave,grow grew grown,\
    hang hung,hide hid hidden,hold held,keep kept,know knew known,lay laid,lead led,leave left,\
    lend lent,lie lay lain lying,light lit,lose lost,make made,meet met,pay paid,\
    ride rode ridden,ring rang rung,rise rose,run ran,say said,see saw,seek sought,sell sold,\
    send sent,shake shook,shoot shot,sing sang sung,sink sank sunk,sit sat,sleep slept,\
    speak spoke spoken,spend spent,stand stood,steal stole stolen,stick stuck,strike struck,\
    swim swam swum,take took,teach taught,tear tore torn,tell told,think thought,\
    throw threw thrown,understand understood,wake woke woken,wear wore worn,win won,\
    write wrote written,foot feet,goose geese,knife knives,leaf leaves,life lives,man men,\
    mouse mice,person people,tooth teeth,wife wives,woman women,good well better best,\
    bad worse worst,you u,your ur";

const ENDINGS: Class = Class(
    "s es 's ed d ing ly ally er r est st en n ren al ful ness ment ion ation ity ive ous ance \
     ence ant ent ce t ic y",
);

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
    a.len().abs_diff(b.len()) <= allowed && distance(a, b) <= allowed
}

/// Whether `a` and `b` are forms of one word, counting invented ones such as `goed`.
pub(crate) fn share_stem(a: &str, b: &str) -> bool {
    let (a, b) = (stems(a), stems(b));
    let meets = |family: &str, stems: &[String]| {
        family.split(' ').any(|form| stems.iter().any(|stem| stem == form))
    };
    a.iter().any(|stem| b.contains(stem))
        || IRREGULAR.split(',').any(|family| meets(family, &a) && meets(family, &b))
}

/// The word, and whatever it may have been before it took an ending.
fn stems(word: &str) -> Vec<String> {
    let word = word.to_ascii_lowercase();
    let mut stems = Vec::new();
    for stem in ENDINGS.0.split(' ').filter_map(|ending| word.strip_suffix(ending)) {
        match stem.as_bytes() {
            [] | [_] => continue,
            [.., b'i'] => stems.push(format!("{}y", &stem[..stem.len() - 1])),
            [.., x, y] if x == y && y.is_ascii() => stems.push(stem[..stem.len() - 1].to_owned()),
            _ => stems.push(format!("{stem}e")),
        }
        stems.push(stem.to_owned());
    }
    stems.push(word);
    stems
}

/// Whether `b` is another form or spelling of `a`.
pub(crate) fn are_alike(a: &str, b: &str) -> bool {
    is_close(a, b) || share_stem(a, b)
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
    fn forms_of_one_word_share_a_stem() {
        for (a, b) in [
            ("goed", "went"),
            ("city", "cities"),
            ("stop", "stopping"),
            ("using", "used"),
            ("is", "were"),
        ] {
            assert!(share_stem(a, b), "{a} {b}");
        }
        assert!(!are_alike("kubectl", "cuddle") && !are_alike("dog", "cat"));
    }
}
