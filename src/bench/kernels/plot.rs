//! The roofline plot as SVG: a panel for each device and precision, with logarithmic axes.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anyhow::{Result, ensure};

use super::record::{Rates, Record};
use super::table::duration;

const WIDTH: usize = 860;
const PANEL_HEIGHT: usize = 440;
/// Where a panel's axes start and end, in pixels.
const ACROSS: [f64; 2] = [70.0, 680.0];
const UP: [f64; 2] = [385.0, 45.0];

/// A title, the words that put an operation in the family, and a colour from Okabe and Ito's set,
/// which colour-blind readers can tell apart. The last family takes the rest.
const FAMILIES: [(&str, &[&str], &str); 7] = [
    ("matrix products", &["matmul", "linear", "lora"], "#0072b2"),
    ("attention", &["attention"], "#d55e00"),
    ("cross-entropy", &["cross_entropy"], "#009e73"),
    ("top-k", &["top_k"], "#56b4e9"),
    ("biaffine", &["biaffine"], "#cc79a7"),
    ("GCN", &["gcn"], "#e69f00"),
    ("others", &[""], "#777777"),
];

type Point<'a> = (&'a Record, Rates);

/// Whole powers of ten, and the pixels that they span.
struct Axis {
    powers: [i32; 2],
    pixels: [f64; 2],
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let powers: Vec<i32> =
            values.map(|value| value.log10().clamp(-9.0, 9.0).floor() as i32).collect();
        let (low, high) = (powers.iter().min().unwrap_or(&0), powers.iter().max().unwrap_or(&0));
        Self { powers: [*low, high + 1], pixels }
    }

    fn at(&self, value: f64) -> f64 {
        let ([low, high], [start, end]) = (self.powers.map(f64::from), self.pixels);
        (start + (end - start) * (value.log10() - low) / (high - low)).round()
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.powers[0]..=self.powers[1]).map(|power| 10f64.powi(power))
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(char::is_control, " ")
}

fn intensity(record: &Record) -> f64 {
    record.operations as f64 / record.bytes as f64
}

/// Cases without arithmetic, such as a copy, have no place on it.
pub fn draw(records: &[Record]) -> Result<String> {
    let mut panels: BTreeMap<String, Vec<Point>> = BTreeMap::new();
    for record in records.iter().filter(|record| record.operations > 0) {
        if let Some(rates) = record.rates {
            let title = format!("{}, {}", record.device, record.precision);
            panels.entry(title).or_default().push((record, rates));
        }
    }
    ensure!(!panels.is_empty(), "nothing to plot: no case did arithmetic on real hardware");
    let height = panels.len() * PANEL_HEIGHT;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">
<rect width="{WIDTH}" height="{height}" fill="white"/>
"#
    );
    for (index, (title, points)) in panels.iter().enumerate() {
        writeln!(svg, r#"<g transform="translate(0 {})">"#, index * PANEL_HEIGHT)?;
        panel(&mut svg, title, points)?;
        svg += "</g>\n";
    }
    Ok(svg + "</svg>\n")
}

fn text(svg: &mut String, [x, y]: [f64; 2], anchor: &str, words: impl fmt::Display) -> fmt::Result {
    writeln!(svg, r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
}

fn line(svg: &mut String, corners: &[[f64; 2]], style: &str) -> fmt::Result {
    let corners: Vec<String> = corners.iter().map(|[x, y]| format!("{x},{y}")).collect();
    writeln!(svg, r#"<polyline points="{}" fill="none" {style}/>"#, corners.join(" "))
}

fn panel(svg: &mut String, title: &str, points: &[Point]) -> fmt::Result {
    let most =
        |of: fn(&Rates) -> f64| points.iter().map(|point| of(&point.1) / 1e9).fold(0.0, f64::max);
    let (compute, main_memory) = (most(|r| r.compute_ceiling), most(|r| r.main_memory_ceiling));
    let cache = most(|rates| rates.memory_ceiling);
    let ridges = [compute / main_memory, compute / cache];
    let x = Axis::covering(points.iter().map(|point| intensity(point.0)).chain(ridges), ACROSS);
    let speeds = points.iter().map(|point| point.1.operations_per_second / 1e9);
    let y = Axis::covering(speeds.chain([compute / 2.0, 1.3 * compute]), UP);
    let ([left, right], [bottom, top]) = (ACROSS, UP);

    writeln!(
        svg,
        r#"<text x="{left}" y="22" font-size="15" font-weight="bold">{}</text>"#,
        escaped(title)
    )?;
    for tick in x.ticks() {
        line(svg, &[[x.at(tick), bottom], [x.at(tick), top]], r##"stroke="#dddddd""##)?;
        text(svg, [x.at(tick), bottom + 17.0], "middle", tick)?;
    }
    for tick in y.ticks() {
        line(svg, &[[left, y.at(tick)], [right, y.at(tick)]], r##"stroke="#dddddd""##)?;
        text(svg, [left - 7.0, y.at(tick) + 4.0], "end", tick)?;
    }
    text(svg, [(left + right) / 2.0, bottom + 37.0], "middle", "operations a byte")?;
    text(svg, [left - 7.0, top - 12.0], "end", "GFLOP/s")?;
    text(svg, [right - 4.0, y.at(compute) - 6.0], "end", format!("{compute:.0} GFLOP/s"))?;

    let mut keys = (0..).map(|row| [right + 30.0, top + 8.0 + 21.0 * f64::from(row)]);
    let mut key = |svg: &mut String, words: &str| {
        let [x, y] = keys.next().unwrap_or_default();
        text(svg, [x + 18.0, y + 4.0], "start", words).map(|()| [x, y])
    };
    let roofs = [("memory", main_memory, ""), ("cache", cache, r#" stroke-dasharray="5 4""#)];
    for (name, bandwidth, dashes) in
        roofs.into_iter().take(1 + usize::from(cache > 1.1 * main_memory))
    {
        // The slope starts at whichever edge it meets first.
        let start = 10f64.powi(x.powers[0]).max(10f64.powi(y.powers[0]) / bandwidth);
        let corners = [
            [x.at(start), y.at(start * bandwidth)],
            [x.at(compute / bandwidth), y.at(compute)],
            [right, y.at(compute)],
        ];
        let style = format!(r#"stroke="black" stroke-width="1.5"{dashes}"#);
        line(svg, &corners, &style)?;
        let [x, y] = key(svg, &format!("{name}, {bandwidth:.0} GB/s"))?;
        line(svg, &[[x - 12.0, y], [x + 12.0, y]], &style)?;
    }

    let family_of = |record: &Record| {
        FAMILIES
            .iter()
            .position(|(_, words, _)| words.iter().any(|&word| record.operation.contains(word)))
    };
    for (family, (name, _, colour)) in FAMILIES.into_iter().enumerate() {
        let members: Vec<_> =
            points.iter().filter(|point| family_of(point.0) == Some(family)).collect();
        if !members.is_empty() {
            let place = key(svg, name)?;
            marker(svg, place, colour, Look::Warm, name)?;
        }
        for (record, rates) in members {
            let place = [x.at(intensity(record)), y.at(rates.operations_per_second / 1e9)];
            let (time, share) = (duration(record.seconds), 100.0 * rates.roofline_share);
            let tip = format!("{}: {time}, {share:.0}% of its roofline", record.name);
            marker(svg, place, colour, Look::of(record), &tip)?;
        }
    }
    for (look, name) in [(Look::Cold, "cold"), (Look::Unfused, "unfused")] {
        if points.iter().any(|point| Look::of(point.0) == look) {
            let place = key(svg, name)?;
            marker(svg, place, "black", look, name)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Warm,
    Cold,
    Unfused,
}

impl Look {
    fn of(record: &Record) -> Self {
        match (record.operation.ends_with("_unfused"), record.cold) {
            (true, _) => Self::Unfused,
            (false, true) => Self::Cold,
            (false, false) => Self::Warm,
        }
    }
}

/// A browser shows `tip` under the pointer.
fn marker(svg: &mut String, [x, y]: [f64; 2], colour: &str, look: Look, tip: &str) -> fmt::Result {
    let (circle, cross) = ("m-4 0 a4 4 0 1 0 8 0 a4 4 0 1 0 -8 0", "m-4 -4 l8 8 m0 -8 l-8 8");
    let (path, fill) = match look {
        Look::Warm => (circle, colour),
        Look::Cold => (circle, "white"),
        Look::Unfused => (cross, "none"),
    };
    writeln!(
        svg,
        r#"<path d="M{x} {y} {path}" fill="{fill}" fill-opacity="0.7" stroke="{colour}" stroke-width="1.5"><title>{}</title></path>"#,
        escaped(tip)
    )
}
