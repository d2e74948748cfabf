//! Reading the embedded tables.

/// The lines of a table, without blank lines and `#` comments.
pub fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The words of each entry. Entries end at a semicolon or at the end of a line.
pub fn entries(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    lines(table).flat_map(|line| line.split(';')).map(|entry| entry.split_whitespace().collect())
}

/// The rows of a table laid out as `key name count name count ...`.
pub fn counts(
    table: &'static str,
) -> impl Iterator<Item = (&'static str, Vec<(&'static str, f64)>)> {
    lines(table).map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        let pairs = fields[1..].chunks(2);
        (fields[0], pairs.map(|pair| (pair[0], pair[1].parse().expect("a count"))).collect())
    })
}
