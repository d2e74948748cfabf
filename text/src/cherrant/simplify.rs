//! Traditional to simplified script, as OpenCC's `t2s` converts it.

use std::collections::HashMap;
use std::sync::LazyLock;

const TABLE: &str = include_str!("../../../assets/cherrant/simplified.txt");

/// Traditional texts with their simplified forms, by first character and in byte order.
static FORMS: LazyLock<HashMap<char, Vec<(&str, &str)>>> = LazyLock::new(|| {
    let mut forms: HashMap<_, Vec<_>> = HashMap::new();
    for (traditional, simplified) in TABLE.lines().filter_map(|line| line.split_once('\t')) {
        if let Some(first) = traditional.chars().next() {
            forms.entry(first).or_default().push((traditional, simplified));
        }
    }
    forms
});

/// `text` in simplified script. The longest listed phrase wins: 乾燥 is 干燥, but 乾隆 stays.
pub fn simplify(mut text: &str) -> String {
    let mut simplified = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let mut forms = FORMS.get(&first).into_iter().flatten();
        let same = &text[..first.len_utf8()];
        let (old, new) =
            forms.rfind(|(old, _)| text.starts_with(old)).copied().unwrap_or((same, same));
        simplified += new;
        text = &text[old.len()..];
    }
    simplified
}
