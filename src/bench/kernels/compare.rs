//! Which cases changed by more than the noise since an earlier run.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::record::{self, Record};
use super::table::duration;

pub struct Baseline {
    path: PathBuf,
    records: Vec<Record>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), records: record::read(path)? })
    }

    /// The same device's if there is one, so that two devices can be compared as well.
    fn counterpart(&self, new: &Record) -> Option<&Record> {
        let is_alike = |old: &&Record| {
            old.name == new.name
                && old.precision == new.precision
                && !old.simulated
                && !new.simulated
        };
        self.records.iter().filter(is_alike).max_by_key(|old| old.device == new.device)
    }

    /// A report, and an error if a case got slower or none could be compared.
    pub fn compare(&self, records: &[Record], tolerance: f64) -> (String, Result<()>) {
        let file = self.path.display();
        let pairs: Vec<_> =
            records.iter().filter_map(|new| Some((self.counterpart(new)?, new))).collect();
        if pairs.is_empty() {
            let cause = anyhow!("no case was timed on real hardware both here and in {file}");
            return (String::new(), Err(cause));
        }
        let (mut report, mut faster, mut slower) = (format!("\ncompared with {file}:\n"), 0, 0);
        for &(old, new) in &pairs {
            let ratio = new.seconds / old.seconds;
            let (factor, noise) =
                (ratio.max(ratio.recip()), 1.0 + tolerance + old.spread + new.spread);
            if factor <= noise {
                continue;
            }
            let (word, count) =
                if ratio > 1.0 { ("SLOWER", &mut slower) } else { ("faster", &mut faster) };
            *count += 1;
            let other = if old.device == new.device {
                String::new()
            } else {
                format!(" on {}", old.device)
            };
            let [before, after] = [old, new].map(|record| duration(record.seconds));
            report += &format!(
                "{word} {factor:.2}x (noise {noise:.2}x)  {}, {}: {after} on {}, from {before}{other}\n",
                new.name, new.precision, new.device,
            );
        }
        let (same, unmatched) = (pairs.len() - faster - slower, records.len() - pairs.len());
        report += &format!(
            "{faster} faster, {slower} slower, {same} within the noise, {unmatched} not compared\n"
        );
        let failure = anyhow!("{slower} of {} cases got slower", pairs.len());
        (report, if slower == 0 { Ok(()) } else { Err(failure) })
    }
}
