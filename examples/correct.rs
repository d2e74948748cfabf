//! Corrects a text and lists the edits.
//!
//! ```sh
//! cargo run --release --example correct -- "My brother work here." [MODEL]
//! ```

use std::env;

fn main() -> emend::Result<()> {
    let mut arguments = env::args().skip(1);
    let text = arguments.next().unwrap_or_else(|| "My brother work here.".into());
    let model = arguments.next().unwrap_or_else(|| emend::DEFAULT_MODEL.into());

    let correction = emend::load(&model)?.correct(&text)?;
    println!("{}", correction.corrected());
    for emend::Edit { start, end, original, replacement, confidence, .. } in correction.edits() {
        println!("{start}..{end}: {original:?} -> {replacement:?} ({confidence:.2})");
    }
    Ok(())
}
