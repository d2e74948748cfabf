//! Text in, the words that GOPar finds wrong out.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use emend_text::detection::{Detection, detect};
use emend_text::lines;
use emend_text::segment::{Layout, Mode, Segmenter};

use crate::windows::Windows;
use crate::{Parser, Relations};

/// Sentences given to the parser at once: enough to fill several batches.
const WINDOW_SENTENCES: usize = 256;

impl Parser {
    /// Checks `input` in bounded memory, passing consecutive stretches of it to `deliver` as
    /// [`Corrector::stream`](crate::Corrector::stream) does. Errors call the input `path`.
    pub fn detect(
        &self,
        input: impl Read + Send + 'static,
        path: &Path,
        layout: Layout,
        mut deliver: impl FnMut(Vec<Detection>) -> Result<()>,
    ) -> Result<()> {
        let mode = Mode { layout, plain: layout == Layout::Tokenized };
        let mut windows =
            Windows::new(input, path, Segmenter::new(mode, &|_| true).in_language(self.language()));
        let mut checks_first_line = layout != Layout::Prose;
        while let Some(passages) = windows.next(WINDOW_SENTENCES)? {
            if std::mem::take(&mut checks_first_line) {
                lines::check_first_line(&passages[0].text, path)?;
            }
            deliver(detect(passages, layout, |trees| self.parse(trees, Relations::All))?)?;
        }
        Ok(())
    }
}
