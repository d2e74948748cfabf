//! Error types for a corrector's edits.

use anyhow::Result;
use emend_text::correction::Correction;
use emend_text::errant;
use emend_text::segment::Layout;

use crate::{Parser, Relations};

/// Gives English edits ERRANT's types. Without a parser, each one's category is `OTHER`.
pub fn add_types(
    corrections: &mut [Correction],
    layout: Layout,
    parser: Option<&Parser>,
) -> Result<()> {
    let Some(parser) = parser else {
        errant::add_operations(corrections, layout);
        return Ok(());
    };
    errant::add_types(corrections, layout, |trees| parser.parse(trees, Relations::Ordinary))
}
