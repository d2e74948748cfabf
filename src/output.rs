//! Standard output.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use emend_text::output::visible_lines;

/// Buffered, and so to be flushed.
pub struct Output {
    out: BufWriter<StdoutLock<'static>>,
    spells_out_controls: bool,
}

impl Output {
    /// For a format that keeps the input's bytes, or that escapes them itself.
    pub fn verbatim() -> Self {
        Self { out: BufWriter::new(io::stdout().lock()), spells_out_controls: false }
    }

    /// For a format that has no escapes. A terminal would obey the input's control characters, so
    /// there they are spelt out. A file or a pipe gets them as they are.
    pub fn guarded() -> Self {
        Self { spells_out_controls: io::stdout().is_terminal(), ..Self::verbatim() }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.spells_out_controls {
            return self.out.write(bytes);
        }
        // Formatting writes whole characters.
        self.out.write_all(visible_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
