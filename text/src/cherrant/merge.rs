//! From an alignment's pieces to edits: text that moved past its neighbour becomes one edit.

use strsim::levenshtein;

use super::tables::is_punctuation;
use super::{Kind, Piece};

pub(super) fn edits(mut pieces: &[Piece], source: &[&str], target: &[&str]) -> Vec<Piece> {
    let mut edits = Vec::new();
    loop {
        pieces = match pieces {
            [first, middle, last, rest @ ..] if is_move([first, middle, last], source, target) => {
                edits.push(Piece {
                    kind: Kind::Reordered,
                    source: first.source.start..last.source.end,
                    target: first.target.start..last.target.end,
                });
                rest
            }
            [first, rest @ ..] => {
                match first.kind {
                    Kind::Kept => {}
                    Kind::Reordered => edits.push(first.clone()),
                    Kind::Rewritten => edits.push(trim(first, source, target)),
                }
                rest
            }
            [] => return edits,
        };
    }
}

fn is_move([first, middle, last]: [&Piece; 3], source: &[&str], target: &[&str]) -> bool {
    let old = |piece: &Piece| source[piece.source.clone()].concat();
    let new = |piece: &Piece| target[piece.target.clone()].concat();
    // Between two rewritten pieces there is a kept or a reordered one.
    if first.kind != Kind::Rewritten || last.kind != Kind::Rewritten {
        return false;
    }
    match (first.error_type(), last.error_type()) {
        ("S", "S") if middle.kind == Kind::Kept => {
            are_swapped([&old(first), &old(last)], [&new(first), &new(last)])
        }
        ("R", "M") => is_reinserted(&old(first), &new(last)),
        ("M", "R") => is_reinserted(&old(last), &new(first)),
        _ => false,
    }
}

/// Whether two texts changed places. If none is a single character, each may be one off.
fn are_swapped(old: [&str; 2], new: [&str; 2]) -> bool {
    let slack = usize::from(old.iter().chain(&new).all(|text| text.chars().count() > 1));
    levenshtein(old[0], new[1]) <= slack && levenshtein(old[1], new[0]) <= slack
}

/// Whether deleted text came back: the same, or if it is longer, one off or rotated.
fn is_reinserted(deleted: &str, inserted: &str) -> bool {
    let lengths = [deleted, inserted].map(|text| text.chars().count());
    if is_punctuation(deleted) || is_punctuation(inserted) || lengths[0].abs_diff(lengths[1]) > 1 {
        return false;
    }
    let is_rotated = lengths[0] == lengths[1] && deleted.repeat(2).contains(inserted);
    is_rotated || (!lengths.contains(&1) && levenshtein(deleted, inserted) <= 1)
}

/// Drops what both sides start with. They cannot end alike, as those tokens would have matched.
fn trim(piece: &Piece, source: &[&str], target: &[&str]) -> Piece {
    let pairs = source[piece.source.clone()].iter().zip(&target[piece.target.clone()]);
    let shared = pairs.take_while(|(old, new)| old == new).count();
    let mut piece = piece.clone();
    piece.source.start += shared;
    piece.target.start += shared;
    piece
}
