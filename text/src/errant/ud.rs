//! From Universal Dependencies to the conventions of spaCy's English models.
//!
//! Only what ERRANT's rules read is converted. The two differ most in what heads a clause such as
//! `it has been cold`: UD chooses `cold` and spaCy `been`, which then has the auxiliary.

use crate::tree::Word;

/// `words` with spaCy's relations, tags and lemmas, and with its heads for auxiliaries. A relation
/// that is not UD's stays, so trees with Stanford dependencies pass through.
pub fn from_ud(words: &[Word]) -> Vec<Word> {
    // By the position of the head, counted from 1.
    let mut copulas = vec![None; words.len() + 1];
    let mut has_preposition = vec![false; words.len() + 1];
    for (position, word) in (1..).zip(words) {
        match word.universal_relation() {
            "cop" => copulas[word.head] = Some(position),
            "case" if word.xpos != "POS" => has_preposition[word.head] = true,
            _ => {}
        }
    }
    let convert = |(position, word): (usize, &Word)| {
        let head = word.head.checked_sub(1).map(|index| &words[index]);
        let relation = if has_preposition[position] {
            "pobj"
        } else if word.upos == "ADJ" && (copulas[position].is_some() || word.relation == "xcomp") {
            "acomp"
        } else {
            relation(word, head)
        };
        let copula = copulas[word.head].filter(|_| relation == "aux");
        Word {
            lemma: lemma(word),
            upos: universal_tag(word).to_owned(),
            head: copula.unwrap_or(word.head),
            relation: relation.to_owned(),
            ..word.clone()
        }
    };
    (1..).zip(words).map(convert).collect()
}

/// UD takes `an` for a form of `a`, and `these` for one of `this`.
fn lemma(word: &Word) -> String {
    if word.xpos == "DT" { word.form.to_lowercase() } else { word.lemma.clone() }
}

/// UD has `when` as an adverb, and `because` as a preposition before `of`.
fn universal_tag(word: &Word) -> &str {
    if word.xpos == "WRB" || word.lemma == "because" { "SCONJ" } else { &word.upos }
}

fn relation<'a>(word: &'a Word, head: Option<&Word>) -> &'a str {
    let head_tag = head.map_or("", |head| &head.xpos);
    match (&*word.relation, &*word.xpos) {
        ("aux:pass", _) => "auxpass",
        ("nsubj:pass", _) => "nsubjpass",
        ("obj", _) => "dobj",
        ("nmod:poss", _) => "poss",
        ("compound:prt", _) => "prt",
        ("mark", "TO") => "aux",
        // by walking
        ("mark", "IN") if word.upos == "ADP" || head_tag == "VBG" => "prep",
        ("case", "POS") => "case",
        ("case", _) if head.is_some_and(|head| head.relation == "obl:agent") => "agent",
        ("case", _) => "prep",
        ("advmod", _) if matches!(&*word.lemma, "not" | "never") => "neg",
        (other, _) => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Converts words written as `UPOS/XPOS/head/relation`, and gives each as `head/relation`.
    fn converted(text: &str) -> String {
        let word = |text: &str| {
            let [upos, xpos, head, relation] = text.split('/').collect::<Vec<_>>()[..] else {
                panic!("{text}");
            };
            let (upos, xpos, relation) = (upos.into(), xpos.into(), relation.into());
            Word { upos, xpos, head: head.parse().unwrap(), relation, ..Word::new("word") }
        };
        let words = from_ud(&text.split(' ').map(word).collect::<Vec<_>>());
        Vec::from_iter(words.iter().map(|word| format!("{}/{}", word.head, word.relation)))
            .join(" ")
    }

    #[test]
    fn a_copula_takes_the_auxiliaries() {
        let has_been_cold = "AUX/VBZ/3/aux AUX/VBN/3/cop ADJ/JJ/0/root";
        assert_eq!(converted(has_been_cold), "2/aux 3/cop 0/acomp");
    }

    #[test]
    fn function_words_get_spacy_s_lemmas_and_tags() {
        let an = Word { lemma: "a".into(), xpos: "DT".into(), ..Word::new("An") };
        let when = Word { upos: "ADV".into(), xpos: "WRB".into(), ..Word::new("when") };
        let words = from_ud(&[an, when]);
        assert_eq!([&words[0].lemma, &words[1].upos], ["an", "SCONJ"]);
    }

    #[test]
    fn prepositions_possessives_and_infinitives_are_told_apart() {
        let to_sit_in_ann_s_car = "PART/TO/2/mark VERB/VB/0/root ADP/IN/6/case \
                                   PROPN/NNP/6/nmod:poss PART/POS/4/case NOUN/NN/2/obl";
        assert_eq!(converted(to_sit_in_ann_s_car), "2/aux 0/root 6/prep 6/poss 4/case 2/pobj");
    }
}
