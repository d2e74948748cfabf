//! Just enough HTML to step round it.

use crate::english::lexicon::Class;

/// Elements that format words inside a sentence.
pub(super) const INLINE: Class = Class(
    "a abbr b big cite del dfn em font i img ins mark q small span strong sub sup time u wbr",
);
/// Elements that hold a phrase which need not be a full sentence.
pub(super) const ITEMS: Class = Class(
    "button caption dd dt figcaption h1 h2 h3 h4 h5 h6 label legend li option summary td th title",
);
/// Other elements that no sentence crosses.
pub(super) const BLOCKS: Class = Class(
    "article aside blockquote body br details div dl figure footer form head header hr html link \
     main meta nav ol p section table tbody tfoot thead tr ul",
);
/// Elements whose content is code inside a sentence.
pub(super) const INLINE_CODE: Class = Class("code kbd math samp tt var");
/// Elements whose content is not prose.
pub(super) const RAW: Class = Class("pre script style svg textarea");

/// Anything in angle brackets that could be a tag, including `</s>` and `<|end|>`.
pub(super) struct Tag<'a> {
    pub name: &'a str,
    pub is_closing: bool,
    pub len: usize,
}

impl<'a> Tag<'a> {
    /// The complete tag at the start of `text`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let name = name(text)?;
        let mut in_value = false;
        for (at, c) in text.char_indices().skip(1) {
            match c {
                '"' => in_value = !in_value,
                '>' if !in_value => {
                    return Some(Self { name, is_closing: text.starts_with("</"), len: at + 1 });
                }
                '<' => break,
                _ => {}
            }
        }
        None
    }
}

/// The name of the tag that starts `text`, whether or not the tag ends.
pub(super) fn name(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('<')?;
    let inside = inside.strip_prefix(['/', '!', '?', '|']).unwrap_or(inside);
    let len = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(inside.len());
    inside.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| &inside[..len])
}

/// The text that ends the comment or code element with which `text` starts.
pub(super) fn raw_closer(text: &str) -> Option<String> {
    if text.starts_with("<!--") {
        return Some("-->".to_owned());
    }
    let name = name(text).filter(|name| RAW.contains(name) || INLINE_CODE.contains(name))?;
    let opens = text[1..].starts_with(name)
        && text[1 + name.len()..].chars().next().is_none_or(|c| c == '>' || c.is_whitespace());
    opens.then(|| format!("</{name}>"))
}

/// The offset just after the first `closer` in `text`, in either case.
pub(super) fn find_end(text: &str, closer: &str) -> Option<usize> {
    let mut windows = text.as_bytes().windows(closer.len());
    windows
        .position(|window| window.eq_ignore_ascii_case(closer.as_bytes()))
        .map(|at| at + closer.len())
}

/// Where the tag that `text` leaves unfinished starts.
pub(super) fn unfinished_tag(text: &str) -> Option<usize> {
    let at = text.rfind('<')?;
    let tag = &text[at..];
    let is_known = |name| [INLINE, ITEMS, BLOCKS].iter().any(|class| class.contains(name));
    (name(tag).is_some_and(|name| is_known(name) || tag.contains("=\""))
        && Tag::parse(tag).is_none())
    .then_some(at)
}

/// The length of the entity that starts `text`, and what it reads as.
pub(super) fn entity(text: &str) -> Option<(usize, &'static str)> {
    let inside = text.strip_prefix('&')?;
    let len = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '#')?;
    let reading = match &inside[..len] {
        "nbsp" | "#160" => " ",
        "amp" => "&",
        "quot" | "ldquo" | "rdquo" | "#34" | "#8220" | "#8221" => "\"",
        "apos" | "lsquo" | "rsquo" | "#39" | "#x27" | "#8217" => "'",
        "mdash" | "ndash" | "#8211" | "#8212" => "-",
        _ => super::technical::STAND_IN,
    };
    (len > 0 && inside[len..].starts_with(';')).then_some((len + 2, reading))
}
