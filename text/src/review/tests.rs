use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::output::{Format, Printer};
use crate::rewrite::Piece;
use crate::segment::{Layout, Segmenter};
use crate::tokenized;

const PROSE: Mode = Mode { layout: Layout::Prose, plain: false };
const TOKENIZED: Mode = Mode { layout: Layout::Tokenized, plain: false };

/// `text` as one piece a byte, each of probability 1.
fn certain(text: &str) -> Rewrite {
    let pieces =
        (1..=text.len()).chain([text.len()]).map(|end| Piece { end, log_prob: 0.0 }).collect();
    Rewrite { text: text.to_owned(), pieces, score: 0.0, finished: true }
}

/// The correction of `source` when the model answers every sentence with `rewrite`.
fn check(source: &str, rewrite: &Rewrite, mode: Mode) -> Correction {
    check_with(source, rewrite, mode, Thresholds::default())
}

fn check_with(source: &str, rewrite: &Rewrite, mode: Mode, thresholds: Thresholds) -> Correction {
    let mut segmenter = Segmenter::new(mode, &|_| true);
    let mut passages = segmenter.push(source.as_bytes()).unwrap();
    passages.extend(segmenter.finish().unwrap());
    let mut whole = Correction::default();
    for passage in passages {
        whole.append(review(passage, std::iter::repeat(vec![rewrite.clone()]), mode, thresholds));
    }
    whole
}

/// Each case is a source, the model's answer and the expected output.
fn assert_corrects(mode: Mode, cases: &[(&str, &str, &str)]) {
    let wrong = cases.iter().filter_map(|&(source, answer, expected)| {
        let found = check(source, &certain(answer), mode).corrected();
        (found != expected).then(|| format!("{found:?} should be {expected:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn assert_accepts(cases: &[(&str, &str)]) {
    assert_corrects(
        PROSE,
        &cases.iter().map(|&(source, answer)| (source, answer, answer)).collect::<Vec<_>>(),
    );
}

fn assert_refuses(cases: &[(&str, &str)]) {
    assert_corrects(
        PROSE,
        &cases.iter().map(|&(source, answer)| (source, answer, source)).collect::<Vec<_>>(),
    );
}

#[test]
fn ordinary_corrections_pass_the_guards() {
    assert_accepts(&[
        ("on monday i study english", "On Monday I study English."),
        ("Becuase teh goverment dont realy care.", "Because the government don't really care."),
        ("She goed home and buyed two knifes.", "She went home and bought two knives."),
        ("Its a well known fact , is'nt it.", "It's a well-known fact, isn't it?"),
        ("We ate alot,then we left on Wensday.", "We ate a lot, then we left on Wednesday."),
        ("It was late, we went to the home.", "It was late. We went home."),
        (
            "Dog of Anna is more big than the boys dog.",
            "The dog of Anna is bigger than the boys' dog.",
        ),
        (
            "I know where is he and I like very much it.",
            "I know where he is and I like it very much.",
        ),
        ("Many American like Anna book.", "Many Americans like Anna's book."),
        ("Informations help every one.", "Information helps everyone."),
        ("We have 3 server in london.", "We have 3 servers in London."),
        ("However the Journey is nice.", "However, the journey is nice."),
    ]);
}

#[test]
fn names_numbers_and_terms_are_left_as_written() {
    assert_refuses(&[
        ("We met Jonh Smyth in Leeds.", "We met John Smith in Leads."),
        ("Priya likes Rose.", "Prior likes rose."),
        ("Use kubectl with tokio and gRPC.", "Use cuddle with Tokyo and GRPC."),
        ("npm has an API for iPhone.", "Npm has an app for iPhones."),
        ("It costs 1500 or 5 000 for two.", "It costs 1,500 or 5,000 for three."),
        ("The grey harbour centre is organised.", "The gray harbor center is organized."),
        ("Pass an `Option` to it.", "Pass a X to it."),
        ("Open `teh` now.", "Open it now."),
        ("He said \"stop\" (twice)!", "He said stop twice."),
        ("We left because the heavy rain flooded roads.", "We left because the roads."),
        ("It is here.", "It is <b>here</b>."),
    ]);
}

#[test]
fn invented_forms_and_spellings_by_ear_are_mended() {
    assert_accepts(&[
        ("He brang a mop and sweeped up.", "He brought a mop and swept up."),
        ("The thiefs misunderstanded it.", "The thieves misunderstood it."),
        ("She dont care and they wasnt there.", "She doesn't care and they weren't there."),
        ("One nite is enuf.", "One night is enough."),
        ("It is for Omar and I.", "It is for Omar and me."),
    ]);
    assert_corrects(PROSE, &[("WHOS AT THE DOOR?", "Who's at the door?", "WHO'S AT THE DOOR?")]);
}

#[test]
fn names_and_acronyms_take_their_grammar() {
    assert_accepts(&[
        ("We took Helens van to the Brown's.", "We took Helen's van to the Browns."),
        ("Two Italian speak Germany.", "Two Italians speak German."),
        ("He flew to Portugual in Winter.", "He flew to Portugal in winter."),
        ("Ask mrs. Oke about tv in the uk.", "Ask Mrs. Oke about TV in the UK."),
        ("She is a Doctor with ten DVD.", "She is a doctor with ten DVDs."),
        ("We said 'bye' at the twins party.", "We said 'bye' at the twins' party."),
    ]);
    assert_refuses(&[
        ("We met Charles there.", "We met Charle's there."),
        ("She left Austria today.", "She left Australia today."),
        ("He leapt backwards.", "He leaped backward."),
    ]);
}

#[test]
fn amounts_and_labels_keep_their_meaning() {
    assert_refuses(&[
        ("It cost a million for thirteen.", "It cost a billion for thirty."),
        ("It lowercases them.", "It lowers them."),
        ("| retries |", "The following"),
        ("| timeout |", "The timeout"),
        ("- No deps", "No, deps"),
    ]);
    assert_corrects(PROSE, &[("## Adress", "Address", "## Address")]);
}

#[test]
fn a_word_with_meaning_is_dropped_only_if_it_is_repeated() {
    assert_refuses(&[
        ("We study sediment fate and transport.", "We study sediment and transport."),
        ("Here are some price lists.", "Here are some prices."),
    ]);
    assert_accepts(&[("We went home home early.", "We went home early.")]);
}

#[test]
fn a_misspelling_that_the_model_guesses_at_is_mended_from_the_lists() {
    assert_corrects(
        PROSE,
        &[
            ("We met at the libarary.", "We met at the mall.", "We met at the library."),
            ("It is a competiton.", "It is a composition.", "It is a competition."),
            ("Libarary hours vary.", "Store hours vary.", "Library hours vary."),
            ("WE LEFT THE LIBARARY.", "We left the mall.", "WE LEFT THE LIBRARY."),
        ],
    );
    assert_refuses(&[
        ("We met Mr Libarary there.", "We met Mr Smith there."),
        ("It reads stdin once.", "It reads input once."),
        ("We met at the libarary.", "We met at the libarary."),
    ]);
}

#[test]
fn each_kind_of_edit_has_its_own_threshold() {
    let (source, answer) = ("However he sit in sofa.", "However, he sits on a sofa.");
    let none = Thresholds::uniform(2.0);
    let only = |thresholds| check_with(source, &certain(answer), PROSE, thresholds).corrected();
    assert_eq!(only(Thresholds { punctuation: 0.0, ..none }), "However, he sit in sofa.");
    assert_eq!(only(Thresholds { function_word: 0.0, ..none }), "However he sit on sofa.");
    assert_eq!(only(Thresholds { grammar: 0.0, ..none }), "However he sits in a sofa.");
}

#[test]
fn a_reversal_of_meaning_needs_more_confidence() {
    let corrected = |source: &str, answer: &str| {
        let thresholds = Thresholds { wording: 2.0, ..Thresholds::uniform(0.0) };
        check_with(source, &certain(answer), PROSE, thresholds).corrected()
    };
    assert_eq!(corrected("We can swim.", "We can't swim."), "We can swim.");
    assert_eq!(corrected("It is not far.", "It is far."), "It is not far.");
    assert_eq!(corrected("I didn't not go.", "I didn't go."), "I didn't go.");
}

#[test]
fn careless_sentences_are_finished_but_titles_are_not() {
    assert_accepts(&[
        ("We left early", "We left early."),
        ("Where did you park", "Where did you park?"),
        ("our cat sleep all day", "Our cat sleeps all day."),
        ("[She live next door.]", "[She lives next door.]"),
    ]);
    assert_refuses(&[
        ("How it works", "How it works."),
        ("We Need More Trains", "We Need More Trains."),
    ]);
}

#[test]
fn layout_and_style_survive() {
    assert_corrects(
        PROSE,
        &[
            (
                "He go \r\nschool  by\tbus.",
                "He goes to school by bus.",
                "He goes \r\nto school  by\tbus.",
            ),
            ("We saw the\nthe fox.", "We saw the fox.", "We saw the\nfox."),
            (
                "> I know where is\n> he now.",
                "I know where he is now.",
                "> I know where he\n> is now.",
            ),
            ("I saw some\nthing there.", "I saw something there.", "I saw something\nthere."),
            (
                "It was very late\nwe left.",
                "It was very late. We left.",
                "It was very late.\nWe left.",
            ),
            (
                "**However** she has *dog*.",
                "However, she has a dog.",
                "**However**, she has a *dog*.",
            ),
            ("It is **the** Rome.", "It is Rome.", "It is **the** Rome."),
            ("“She don’t go,” I said.", "\"She doesn't go,\" I said.", "“She doesn’t go,” I said."),
            ("It’s fine but i dont go.", "It's fine but I don't go.", "It’s fine but I don’t go."),
            ("HE HAVE TWO DOG!", "He has two dogs!", "HE HAS TWO DOGS!"),
            ("I like two colour.", "I like two colors.", "I like two colours."),
            ("- two new tent", "Two new tents.", "- two new tents"),
            ("## how it work", "How it works.", "## how it works"),
            ("<td>it work</td>", "It works.", "<td>it works</td>"),
            ("Shopping list", "Shopping list.", "Shopping list"),
        ],
    );
}

#[test]
fn tokenised_lines_stay_tokenised() {
    for mode in [TOKENIZED, Mode { plain: true, ..TOKENIZED }] {
        assert_corrects(
            mode,
            &[
                (
                    "He do n't  like `` two - way '' road . ",
                    "He doesn't like \"two-way\" roads.",
                    "He does n't  like `` two - way '' roads . ",
                ),
                (
                    "However the boys dog cant swim",
                    "However, the boy's dog can't swim.",
                    "However , the boy 's dog ca n't swim .",
                ),
                (
                    "We can not go , because it rains .",
                    "We cannot go because it rains.",
                    "We can not go because it rains .",
                ),
                (
                    "A well known risk,mostly for parents cars .",
                    "A well-known risk, mostly for parents' cars.",
                    "A well-known risk , mostly for parents ' cars .",
                ),
                ("It rains , we stay .", "It rains. We stay.", "It rains . We stay ."),
            ],
        );
    }
}

#[test]
fn unusable_rewrites_are_reported() {
    let source = "The old ferry cross the bay twice every single day.";
    let cut_short = Rewrite { finished: false, ..certain("The old ferry crosses the bay") };
    for (rewrite, reason) in [
        (cut_short, Reason::Unfinished),
        (certain("Buy cheap watches online."), Reason::Unreliable),
        (certain(""), Reason::Unreliable),
    ] {
        let correction = check(source, &rewrite, PROSE);
        assert_eq!(correction.corrected(), source);
        assert_eq!(correction.unchecked, [Unchecked { start: 0, end: source.len(), reason }]);
    }
}

#[test]
fn confidence_comes_from_the_pieces_of_each_edit() {
    // "He| walk|s| home|.|</s>"
    let pieces = [(2, 0.1), (7, 0.9), (8, 0.8), (13, 0.4), (14, 0.1), (14, 0.1)];
    let pieces = pieces.map(|(end, probability)| Piece { end, log_prob: f32::ln(probability) });
    let rewrite = Rewrite { pieces: pieces.to_vec(), ..certain("He walks home.") };
    let all = check("He walk to home.", &rewrite, Mode { plain: true, ..PROSE }).edits();
    let percent = |edit: &Edit| (edit.confidence * 100.0).round();
    assert_eq!(all.iter().map(percent).collect::<Vec<_>>(), [72.0, 40.0]);
    assert_eq!(check("He walk to home.", &rewrite, PROSE).corrected(), "He walks to home.");
}

fn as_m2(correction: Correction, layout: Layout) -> crate::m2::Sentence {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut printer = Printer::new(file.as_file(), "", Format::M2, layout, 1);
    printer.print(correction).and_then(|()| printer.finish()).unwrap();
    crate::m2::read(file.path()).unwrap().remove(0)
}

const TOKENS: &str = "( (the|a|cat|cats|is|He|do n't|well-known|,|cat \\.|\"|\\(|\\))){1,9}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn plain_lines_give_exactly_the_models_text(
        source in "[ ab]{0,2}a[ ab,.’\t🙂]{0,12}",
        answer in "[ ab,.’\t🙂]{0,12}",
    ) {
        let correction = check(&format!("{source}\r\n"), &certain(&answer), Mode { layout: Layout::Lines, plain: true });
        prop_assert_eq!(correction.corrected(), format!("{answer}\r\n"));
    }

    #[test]
    fn plain_tokens_are_the_models_tokens(source in TOKENS, answer in TOKENS) {
        let rewrite = certain(&tokenized::detokenize(&answer));
        let correction = check(source.trim(), &rewrite, Mode { plain: true, ..TOKENIZED });
        prop_assert_eq!(correction.corrected(), answer.trim());
        prop_assert_eq!(as_m2(correction, Layout::Tokenized).corrected(0), answer.trim());
    }
}
