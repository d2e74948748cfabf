//! Countries and their peoples, which learners often exchange: "She is Japan".

/// One country between commas. Any of its words may also take an `s`.
const COUNTRIES: &str = "Africa African,America American,Argentina Argentinian,Asia Asian,\
    Australia Australian,Austria Austrian,Belgium Belgian,Brazil Brazilian,Britain British,\
    Canada Canadian,China Chinese,Colombia Colombian,Denmark Danish Dane,Egypt Egyptian,\
    England English,Europe European,Finland Finnish,France French,Germany German,Greece Greek,\
    Hungary Hungarian,India Indian,Indonesia Indonesian,Iran Iranian,Ireland Irish,Italy Italian,\
    Japan Japanese,Kenya Kenyan,Korea Korean,Mexico Mexican,Morocco Moroccan,Netherlands Dutch,\
    Nigeria Nigerian,Norway Norwegian,Pakistan Pakistani,Peru Peruvian,Philippines Filipino,\
    Poland Polish,Portugal Portuguese,Romania Romanian,Russia Russian,Scotland Scottish Scot,\
    Spain Spanish Spaniard,Sweden Swedish Swede,Switzerland Swiss,Thailand Thai,Turkey Turkish,\
    Ukraine Ukrainian,Vietnam Vietnamese,Wales Welsh";

/// Whether `word`, with its capital, is a well-known country or its adjective.
pub(crate) fn contains(word: &str) -> bool {
    country(word).is_some()
}

/// Whether `a` and `b` belong to one country.
pub(crate) fn are_related(a: &str, b: &str) -> bool {
    country(a).is_some_and(|found| country(b) == Some(found))
}

fn country(word: &str) -> Option<usize> {
    let is_word = |form: &str| matches!(word.strip_prefix(form), Some("" | "s"));
    COUNTRIES.split(',').position(|forms| forms.split(' ').any(is_word))
}
