//! Error types for the formats that print them.

use anyhow::Result;
use emend_engine::{Device, Precision};
use emend_infer::{Parser, Relations};
use emend_models::{DEFAULT_PARSER, Pretrained};
use emend_text::correction::Correction;
use emend_text::errant;
use emend_text::segment::Layout;

use crate::options::note;

pub struct Types(Option<Parser>);

impl Types {
    /// The built-in parser stands in for a `named` one only if it shares the `corrector`'s base
    /// model, so that types never cause a second download.
    pub fn load(
        named: Option<&str>,
        corrector: &str,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        if named.is_none() && !Pretrained::open(corrector, None)?.has_default_base()? {
            note(format_args!(
                "every edit's category is OTHER; for ERRANT's, add --parser {DEFAULT_PARSER}"
            ));
            return Ok(Self(None));
        }
        Ok(Self(Some(Parser::load(named.unwrap_or(DEFAULT_PARSER), device, precision)?)))
    }

    pub fn add(&self, corrections: &mut [Correction], layout: Layout) -> Result<()> {
        let Some(parser) = &self.0 else {
            errant::add_operations(corrections, layout);
            return Ok(());
        };
        errant::add_types(corrections, layout, |trees| parser.parse(trees, Relations::Ordinary))
    }
}
