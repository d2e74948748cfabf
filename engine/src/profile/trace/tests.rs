use serde_json::Value;
use tempfile::NamedTempFile;

use super::*;

fn begin(room: u64) -> (NamedTempFile, Trace) {
    let file = NamedTempFile::new().unwrap();
    let trace = Trace::begin(file.reopen().unwrap(), room).unwrap();
    (file, trace)
}

fn add(trace: &mut Trace, category: Category, nanoseconds: [u64; 2]) {
    let [start, end] = nanoseconds.map(|time| trace.origin + Duration::from_nanos(time));
    let slice = Slice { label: "add".into(), category, work: [2, 3].into(), start, end };
    trace.add(&Track::of_gpu("a \"quoted\" name".into()), &slice);
}

/// Each slice's start and length.
fn times(file: &NamedTempFile) -> Vec<[f64; 2]> {
    let document: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let slices = document["traceEvents"].as_array().unwrap().iter().filter(|e| e["ph"] == "X");
    slices.map(|slice| ["ts", "dur"].map(|key| slice[key].as_f64().unwrap())).collect()
}

#[test]
fn the_file_is_valid_at_every_moment_and_the_buffer_stays_small() {
    let (file, mut trace) = begin(MOST_SLICES);
    assert!(times(&file).is_empty());
    for index in 0..2000 {
        add(&mut trace, Category::Kernel, [1000 * index + 7, 1000 * index + 57]);
        assert!(trace.buffer.len() < BUFFER_BYTES);
    }
    assert!((1000..2000).contains(&times(&file).len()));
    trace.end().unwrap();
    assert_eq!(times(&file)[1999..], [[1999.007, 0.05]]);
}

#[test]
fn a_full_trace_takes_only_the_scopes_that_were_open() {
    let (file, mut trace) = begin(2);
    for kernel in [[1000, 2000], [3000, 4000], [5000, 6000]] {
        add(&mut trace, Category::Kernel, kernel);
    }
    add(&mut trace, Category::Scope, [0, 7000]);
    assert_eq!(trace.left_out(), 1);
    trace.end().unwrap();
    assert_eq!(times(&file), [[1.0, 1.0], [3.0, 1.0], [0.0, 7.0]]);
}

#[test]
fn kernels_on_a_gpu_never_overlap_and_keep_their_lengths() {
    let (file, mut trace) = begin(MOST_SLICES);
    add(&mut trace, Category::Device, [0, 2000]);
    add(&mut trace, Category::Device, [1500, 4500]);
    trace.end().unwrap();
    assert_eq!(times(&file), [[0.0, 2.0], [2.0, 3.0]]);
}

#[test]
fn a_failed_write_is_reported_at_the_end() {
    let (file, mut trace) = begin(MOST_SLICES);
    trace.file = File::open(&file).unwrap();
    add(&mut trace, Category::Kernel, [0, 1]);
    trace.flush();
    assert!(trace.end().is_err() && times(&file).is_empty());
}

#[test]
fn threads_share_a_track_only_one_after_another() {
    let track = || {
        let thread = thread::Builder::new().name("namesake".into());
        thread.spawn(Track::of_this_thread).unwrap().join().unwrap()
    };
    let held = track();
    let first = track().id;
    assert!(first != held.id && track().id == first);
}
