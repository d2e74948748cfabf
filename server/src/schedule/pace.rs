//! How long a model takes for each byte. It is measured, because a beam, an ensemble or a GPU
//! changes it tenfold.

use std::time::{Duration, Instant};

/// The weight that the batches before keep against a new one.
const MEMORY: f64 = 0.5;

/// Decaying sums, in which a large batch counts for more than a small one.
pub struct Pace {
    seconds: f64,
    bytes: f64,
}

impl Default for Pace {
    /// A slow guess, which keeps the first batch to a few sentences.
    fn default() -> Self {
        Self { seconds: 0.05, bytes: 100.0 }
    }
}

impl Pace {
    pub fn estimate(&self, bytes: usize) -> Duration {
        Duration::from_secs_f64(bytes as f64 * self.seconds / self.bytes)
    }

    /// Learns from a batch of `bytes` that began at `started` and has just ended.
    pub fn record(&mut self, bytes: usize, started: Instant) {
        if bytes > 0 {
            self.seconds = MEMORY * self.seconds + started.elapsed().as_secs_f64();
            self.bytes = MEMORY * self.bytes + bytes as f64;
        }
    }
}
