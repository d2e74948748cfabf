//! Reading ahead as far as the input allows without waiting for it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use emend_text::lines::Error;
use emend_text::segment::{Passage, Segmenter};

const READ_BYTES: usize = 16 * 1024;
/// Reads that may wait for the segmenter. A few keep a file ahead of the model.
const QUEUED_READS: usize = 8;
/// Bounds a window that has few sentences, as in a long block of code.
const WINDOW_BYTES: usize = 256 * 1024;
/// After this much silence the input counts as paused. People do not notice the delay.
const PAUSE: Duration = Duration::from_millis(5);

/// The passages of an input, a window at a time.
pub(crate) struct Windows<'a> {
    reads: Receiver<io::Result<Vec<u8>>>,
    path: &'a Path,
    /// `None` once the input has ended.
    segmenter: Option<Segmenter<'a>>,
    ready: VecDeque<Passage>,
}

impl<'a> Windows<'a> {
    pub fn new(
        input: impl Read + Send + 'static,
        path: &'a Path,
        segmenter: Segmenter<'a>,
    ) -> Self {
        Self {
            reads: read_in_background(input),
            path,
            segmenter: Some(segmenter),
            ready: VecDeque::new(),
        }
    }

    /// The next passages, with at most `most_sentences` unless one alone has more.
    pub fn next(&mut self, most_sentences: usize) -> Result<Option<Vec<Passage>>, Error> {
        let mut window = Vec::new();
        let (mut sentences, mut bytes) = (0, 0);
        loop {
            if let Some(passage) = self.ready.front() {
                sentences += passage.sentences.len();
                bytes += passage.text.len();
                if !window.is_empty() && (sentences > most_sentences || bytes > WINDOW_BYTES) {
                    return Ok(Some(window));
                }
                window.extend(self.ready.pop_front());
            } else if !self.read(if window.is_empty() { Duration::MAX } else { PAUSE })? {
                return Ok(Some(window).filter(|window| !window.is_empty()));
            }
        }
    }

    /// Segments one more read. Returns false if there was none within `patience`.
    fn read(&mut self, patience: Duration) -> Result<bool, Error> {
        let Some(mut segmenter) = self.segmenter.take() else { return Ok(false) };
        let passages = match self.reads.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => segmenter.finish(),
            Err(RecvTimeoutError::Timeout) => {
                self.segmenter = Some(segmenter);
                return Ok(false);
            }
            Ok(bytes) => {
                let passages =
                    segmenter.push(&bytes.map_err(|cause| Error::in_file(self.path, cause))?);
                self.segmenter = Some(segmenter);
                passages
            }
        };
        self.ready.extend(passages.map_err(|fault| fault.in_file(self.path))?);
        Ok(true)
    }
}

/// A blocking read cannot be timed out, so a thread does the reading. It is not joined, because
/// after an error it may be waiting for input that never comes.
fn read_in_background(mut input: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(QUEUED_READS);
    thread::spawn(move || {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let read = match input.read(&mut buffer) {
                Ok(0) => return,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|len| buffer[..len].to_vec()),
            };
            let failed = read.is_err();
            if sender.send(read).is_err() || failed {
                return;
            }
        }
    });
    receiver
}
