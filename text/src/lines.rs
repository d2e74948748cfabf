//! Reading a file or standard input as lines of UTF-8.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What is wrong with an input, and where: `FILE, line N: cause`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
}

impl Error {
    /// A fault of the input as a whole.
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self { place: display_name(path), cause: cause.to_string() }
    }

    /// A fault on one line, counted from 1.
    pub fn at_line(path: &Path, line: usize, cause: impl Display) -> Self {
        Self { place: format!("{}, line {line}", display_name(path)), cause: cause.to_string() }
    }
}

/// Whether `path` is `-`, which stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call the input at `path`.
pub fn display_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// Streams the lines of `path` (`-` is standard input) without their LF or CRLF endings.
///
/// Byte-order marks are dropped from the start of every line, because joining files with `cat`
/// leaves them there. The stream ends after its first error.
pub fn open(path: &Path) -> Result<impl Iterator<Item = Result<String, Error>> + use<>, Error> {
    let reader: Box<dyn BufRead + Send> = if is_stdin(path) {
        Box::new(BufReader::new(io::stdin()))
    } else {
        Box::new(BufReader::new(File::open(path).map_err(|cause| Error::in_file(path, cause))?))
    };
    let path = path.to_owned();
    let mut failed = false;
    Ok(reader.lines().zip(1..).map_while(move |(line, number)| {
        if failed {
            return None;
        }
        let line = match line {
            Ok(line) if number == 1 => check_first_line(&line, &path).map(|()| line),
            Ok(line) => Ok(line),
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                Err(Error::at_line(&path, number, "not valid UTF-8; save the text as UTF-8"))
            }
            Err(cause) => Err(Error::in_file(&path, cause)),
        };
        failed = line.is_err();
        Some(line.map(|line| line.trim_start_matches(BYTE_ORDER_MARK).to_owned()))
    }))
}

/// Refuses a file whose lines end in CR alone, which would pass for one long line.
pub fn check_first_line(line: &str, path: &Path) -> Result<(), Error> {
    match line.trim().contains('\r') {
        true => Err(Error::in_file(path, "lines end in CR alone; save the file with LF or CRLF")),
        false => Ok(()),
    }
}

/// All the lines that [`open`] would stream.
pub fn read(path: &Path) -> Result<Vec<String>, Error> {
    open(path)?.collect()
}

/// `lines` without the blank lines at their end, which editors add unseen.
pub fn trim_end(lines: &[String]) -> &[String] {
    let last = lines.iter().rposition(|line| !line.trim().is_empty());
    &lines[..last.map_or(0, |last| last + 1)]
}

/// Whether there are `count` lines, with nothing but blank ones after them.
pub fn has_count(lines: &[String], count: usize) -> bool {
    (trim_end(lines).len()..=lines.len()).contains(&count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> Result<Vec<String>, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn marks_and_line_endings_do_not_change_the_lines() {
        for text in ["a \n\né\n", "a \n\né", "\u{feff}a \r\n\r\né\r\n", "a \n\n\u{feff}é\n"] {
            assert_eq!(read_bytes(text.as_bytes()).unwrap(), ["a ", "", "é"], "{text:?}");
        }
        assert!(read_bytes(b"").unwrap().is_empty());
    }

    #[test]
    fn blank_lines_at_the_end_may_count_or_not() {
        let lines = read_bytes(b"\na\n \n").unwrap();
        assert_eq!([1, 2, 3, 4].map(|count| has_count(&lines, count)), [false, true, true, false]);
    }

    #[test]
    fn invalid_bytes_name_their_line() {
        let message = read_bytes(b"fine\ncaf\xe9\n").unwrap_err().to_string();
        assert!(message.contains(", line 2: not valid UTF-8"), "{message}");
    }

    #[test]
    fn a_missing_file_is_named() {
        let message = read(Path::new("no/such.txt")).unwrap_err().to_string();
        assert!(message.starts_with("no/such.txt: "), "{message}");
    }

    #[test]
    fn an_unreadable_input_fails_once() {
        let folder = tempfile::tempdir().unwrap();
        let failures = open(folder.path()).map_or(1, |lines| lines.take(5).count());
        assert_eq!(failures, 1);
    }
}
