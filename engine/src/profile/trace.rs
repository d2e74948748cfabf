//! A file in Chrome's Trace Event Format, written as the run goes.
//!
//! Every write ends with the document's closing brackets, and the next one starts on top of them.
//! So memory stays bounded, and a process that fails or is killed leaves valid JSON.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{process, thread};

use parking_lot::Mutex;
use serde_json::json;

use super::Work;
use super::scope::Label;

/// How each of emend's traces starts.
pub const OPENING: &str =
    r#"{"traceEvents":[{"ph":"M","name":"process_name","args":{"name":"emend"}"#;
const CLOSING: &str = "\n]}\n";
/// Some 150 MB, which a viewer in a browser can still hold.
pub const MOST_SLICES: u64 = 1_000_000;
const BUFFER_BYTES: usize = 1 << 16;
const GPU_TRACK: usize = 1;

/// A row of the viewer.
pub(super) struct Track {
    id: usize,
    name: String,
}

impl Track {
    pub fn of_this_thread() -> Arc<Self> {
        thread_local! {
            static TRACK: Arc<Track> = Track::vacant(thread::current().name().unwrap_or("thread"));
        }
        TRACK.with(Arc::clone)
    }

    /// Threads come and go, so one takes over the track of a namesake that has ended.
    fn vacant(name: &str) -> Arc<Self> {
        static TRACKS: Mutex<Vec<Arc<Track>>> = Mutex::new(Vec::new());
        let mut tracks = TRACKS.lock();
        let is_vacant = |track: &&Arc<Self>| track.name == name && Arc::strong_count(track) == 1;
        tracks.iter().find(is_vacant).cloned().unwrap_or_else(|| {
            let track = Arc::new(Self { id: GPU_TRACK + 1 + tracks.len(), name: name.into() });
            tracks.push(track.clone());
            track
        })
    }

    pub fn of_gpu(name: String) -> Self {
        Self { id: GPU_TRACK, name }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Category {
    Scope,
    /// A CPU kernel, on the thread that called it.
    Kernel,
    Worker,
    /// A GPU kernel, as the host queues it.
    Launch,
    /// A GPU kernel, as it runs.
    Device,
}

impl Category {
    fn name(self) -> &'static str {
        match self {
            Self::Scope => "scope",
            Self::Kernel => "kernel",
            Self::Worker => "worker",
            Self::Launch => "launch",
            Self::Device => "device",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub label: Label,
    pub category: Category,
    pub work: Work,
    pub start: Instant,
    pub end: Instant,
}

/// The format's unit, to the nanosecond.
struct Microseconds(Duration);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros() as u64, self.0.subsec_nanos() % 1000)
    }
}

pub(super) struct Trace {
    file: File,
    /// The file's length without [`CLOSING`].
    written: u64,
    buffer: String,
    failure: Option<io::Error>,
    process: u32,
    origin: Instant,
    /// Where the last slice of each track ended.
    track_ends: HashMap<usize, Instant>,
    room: u64,
    full_since: Option<Instant>,
    left_out: u64,
}

impl Trace {
    pub fn begin(file: File, room: u64) -> io::Result<Self> {
        let process = process::id();
        let mut trace = Self {
            file,
            written: 0,
            buffer: format!(r#"{OPENING},"pid":{process}}}"#),
            failure: None,
            process,
            origin: Instant::now(),
            track_ends: HashMap::new(),
            room,
            full_since: None,
            left_out: 0,
        };
        trace.write().map(|()| trace)
    }

    pub fn elapsed(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn left_out(&self) -> u64 {
        self.left_out
    }

    pub fn name_process(&mut self, name: &str) {
        self.add_name("process_name", None, name);
    }

    fn add_name(&mut self, of: &str, track: Option<usize>, name: &str) {
        let mut event =
            json!({ "ph": "M", "name": of, "pid": self.process, "args": { "name": name } });
        track.into_iter().for_each(|track| event["tid"] = track.into());
        self.buffer += &format!(",\n{event}");
    }

    /// A full trace still takes slices that had started, so that its last kernels have their layers.
    pub fn add(&mut self, track: &Track, slice: &Slice) {
        if self.full_since.is_some_and(|full| slice.start >= full) {
            self.left_out += 1;
            return;
        }
        self.room = self.room.saturating_sub(1);
        if self.room == 0 {
            self.full_since.get_or_insert(slice.end);
        }
        let mut slice = *slice;
        match self.track_ends.get(&track.id) {
            None => self.add_name("thread_name", Some(track.id), &track.name),
            // Slices must nest, and a GPU's rounded times can make neighbours overlap.
            Some(&last) if slice.category == Category::Device && slice.start < last => {
                (slice.start, slice.end) = (last, last + (slice.end - slice.start));
            }
            Some(_) => {}
        }
        self.track_ends.insert(track.id, slice.end);
        self.format(track.id, slice).expect("a string takes any text");
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn format(&mut self, track: usize, slice: Slice) -> fmt::Result {
        let Slice { label, category, work, start, end } = slice;
        let (out, process, category) = (&mut self.buffer, self.process, category.name());
        let (ts, dur) = (Microseconds(start - self.origin), Microseconds(end - start));
        write!(out, ",\n{{\"ph\":\"X\",\"name\":\"{label}\",\"cat\":\"{category}\",")?;
        write!(out, r#""pid":{process},"tid":{track},"ts":{ts},"dur":{dur},"args":{{"#)?;
        for (index, (name, size)) in work.sizes().enumerate() {
            write!(out, r#"{}"{name}":{size}"#, if index > 0 { "," } else { "" })?;
        }
        out.write_str("}}")
    }

    /// A failure does not stop the work that is being profiled. [`Trace::end`] reports it.
    pub fn flush(&mut self) {
        if self.failure.is_none() && !self.buffer.is_empty() {
            self.failure = self.write().err();
            if self.failure.is_some() {
                // A full disk still has room for what the file held before.
                let _ = self.file.set_len(self.written).and_then(|()| self.write());
            }
        }
        self.buffer.clear();
    }

    /// Empties the buffer, whether or not it succeeds.
    fn write(&mut self) -> io::Result<()> {
        let events = self.buffer.len() as u64;
        self.buffer += CLOSING;
        let placed = self.file.seek(SeekFrom::Start(self.written));
        let outcome = placed.and_then(|_| self.file.write_all(self.buffer.as_bytes()));
        self.buffer.clear();
        outcome.map(|()| self.written += events)
    }

    pub fn end(mut self) -> io::Result<()> {
        self.flush();
        self.failure.map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests;
