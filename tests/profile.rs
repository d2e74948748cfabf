//! `--profile FILE`

mod common;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;
use tempfile::TempDir;

const TEXT: &str = "He see a zebra.\n";

#[derive(Debug)]
struct Slice {
    /// The names of the slices around it, and its own, joined by `/`.
    path: String,
    category: String,
    track: String,
    nanoseconds: [u64; 2],
    sizes: Value,
}

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::write(desk.path("essay.txt"), TEXT).unwrap();
        fs::write(desk.path("pairs.tsv"), "He see.\tHe sees.\nIt go.\tIt goes.\n").unwrap();
        let stage = "[[stage]]\nmax_steps = 2\ndata = [{ format = 'tsv', path = 'pairs.tsv' }]";
        let recipe = format!("[model]\nbase = '{TINY_BART}'\n{stage}");
        fs::write(desk.path("recipe.toml"), recipe).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, mut emend: Command, arguments: &str) -> Command {
        emend.current_dir(self.path("")).args(arguments.split_whitespace());
        emend
    }

    fn correct(&self, emend: Command, arguments: &str) -> Command {
        self.command(emend, &format!("correct --plain --threads 1 --model {TINY_BART} {arguments}"))
    }

    /// Reads a trace, and checks what a viewer needs: named tracks, and slices that nest.
    fn slices(&self, name: &str) -> Vec<Slice> {
        let trace: Value = serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        assert!(events.iter().all(|event| event["pid"] == events[0]["pid"]));
        let (names, mut events): (Vec<_>, Vec<_>) = events.iter().partition(|e| e["ph"] == "M");
        let times = |event: &Value| {
            let [start, length] = ["ts", "dur"].map(|key| 1e3 * event[key].as_f64().unwrap());
            [start.round() as u64, start.round() as u64 + length.round() as u64]
        };
        events.sort_by_key(|e| (e["tid"].as_u64(), times(e)[0], u64::MAX - times(e)[1]));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut open: Vec<&Value> = Vec::new();
        let place = |event| {
            let (event, [start, end]): (&Value, _) = (event, times(event));
            open.retain(|outer| outer["tid"] == event["tid"] && times(outer)[1] > start);
            assert!(event["ph"] == "X" && open.iter().all(|o| times(o)[1] >= end), "{event}");
            open.push(event);
            let track = names.iter().find(|name| name["tid"] == event["tid"]).unwrap();
            Slice {
                path: open.iter().map(|slice| text(&slice["name"])).collect::<Vec<_>>().join("/"),
                category: text(&event["cat"]),
                track: text(&track["args"]["name"]),
                nanoseconds: [start, end],
                sizes: event["args"].clone(),
            }
        };
        events.into_iter().map(place).collect()
    }
}

#[track_caller]
fn find<'a>(slices: &'a [Slice], path: &str) -> &'a Slice {
    let paths = || slices.iter().map(|slice| &slice.path).collect::<Vec<_>>();
    slices.iter().find(|slice| slice.path == path).unwrap_or_else(|| panic!("{:#?}", paths()))
}

/// Standard output and standard error.
fn outputs(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{}", texts[1]);
    texts
}

fn calls_in_summary(summary: &str, kernel: &str) -> usize {
    let row = summary.lines().find_map(|line| line.strip_prefix(&format!("{kernel} "))).unwrap();
    row.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn kernels_lie_in_their_layers_with_their_shapes() {
    let desk = Desk::new();
    let plain = outputs(&mut desk.correct(emend(), "essay.txt"));
    let [text, summary] = outputs(&mut desk.correct(emend(), "essay.txt --profile trace.json"));
    assert!(text == plain[0] && !plain[1].contains("kernel"));

    let slices = desk.slices("trace.json");
    let widen = find(&slices, "rewrite/batch/encoder/layer 1/feed-forward block/matmul");
    assert_eq!([&widen.sizes["depth"], &widen.sizes["outputs"]], [40, 72]);
    assert_eq!([&widen.category, &widen.track], ["kernel", "main"]);
    let attention = find(&slices, "rewrite/batch/step/decoder/layer 0/attention block/attention");
    assert_eq!(attention.sizes["heads"], 2);
    assert_eq!(find(&slices, "rewrite/batch").sizes["sentences"], 1);

    let products = slices.iter().filter(|slice| slice.path.ends_with("/matmul")).count();
    assert_eq!(calls_in_summary(&summary, "matmul"), products);
    let trace = fs::read_to_string(desk.path("trace.json")).unwrap();
    assert!(trace.contains("emend on cpu"));
    assert!(["zebra", "essay", "tiny-bart"].iter().all(|private| !trace.contains(private)));
}

#[test]
fn gradients_lie_in_their_layers_and_the_weights_are_unchanged() {
    let desk = Desk::new();
    for options in ["--out plain", "--out traced --profile trace.json"] {
        succeeds(&mut desk.command(emend(), &format!("train recipe.toml --threads 1 {options}")));
    }
    let weights = |run| fs::read(desk.path(run).join("model.safetensors")).unwrap();
    assert!(weights("plain") == weights("traced"));
    let slices = desk.slices("trace.json");
    let [second, first] = [1, 0].map(|layer| {
        let path =
            format!("step/backward/encoder/layer {layer}/attention block/attention_backward");
        find(&slices, &path).nanoseconds
    });
    assert!(second[1] <= first[0]);
    find(&slices, "step/update/adamw");
    assert_eq!(find(&slices, "step/cross_entropy").sizes["products"], 3);
}

#[test]
fn parsing_and_commands_without_a_model_are_traced() {
    let (desk, parser) = (Desk::new(), tiny_parser());
    let mut parse = desk.command(emend(), "--profile trace.json parse essay.txt --threads 1");
    succeeds(parse.arg("--model").arg(parser.path()));
    assert!(find(&desk.slices("trace.json"), "parse/arc_log_probs").sizes["pairs"] == 36);
    succeeds(&mut desk.command(emend(), "noise essay.txt --profile trace.json"));
    assert!(desk.slices("trace.json").is_empty(), "the older trace is replaced");
}

#[test]
fn a_workers_slice_lies_within_its_kernels_when_batches_run_side_by_side() {
    let desk = Desk::new();
    fs::write(desk.path("essay.txt"), TEXT.repeat(80)).unwrap();
    let arguments = format!("bench decode essay.txt --model {TINY_BART} --threads 3 --profile t");
    // A worker is not woken for certain before its caller has done all the tasks.
    let workers_and_slices = (0..20).find_map(|_| {
        succeeds(&mut desk.command(emend(), &arguments));
        let (workers, others): (Vec<_>, Vec<_>) =
            desk.slices("t").into_iter().partition(|slice| slice.category == "worker");
        (!workers.is_empty()).then_some((workers, others))
    });
    let (workers, others) = workers_and_slices.unwrap();
    for worker @ Slice { nanoseconds: [start, end], .. } in &workers {
        assert!(worker.track.starts_with("emend-"));
        assert!(worker.sizes["busy_ns"].as_u64() <= Some(end - start));
        let is_around = |slice: &Slice| {
            let [from, to] = slice.nanoseconds;
            from <= *start && *end <= to && slice.path.ends_with(&worker.path)
        };
        assert!(others.iter().any(is_around), "{worker:?}");
    }
}

#[test]
fn a_command_that_fails_or_is_killed_leaves_a_valid_trace() {
    let desk = Desk::new();
    fs::write(desk.path("long.txt"), "dog ".repeat(300)).unwrap();
    let arguments = format!("bench decode long.txt --model {TINY_BART} --profile failed.json");
    fails(&mut desk.command(emend(), &arguments), "the limit is");
    find(&desk.slices("failed.json"), "round 1/rewrite/prepare");

    let misuse = desk.correct(emend(), "--beam 999 --profile misused.json").output().unwrap();
    assert!(misuse.status.code() == Some(2) && desk.slices("misused.json").is_empty());

    let mut waiting = desk.correct(emend(), "--lines --profile killed.json");
    let mut child = waiting.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(TEXT.as_bytes()).unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    find(&desk.slices("killed.json"), "rewrite/batch/step/top_k");
}

#[test]
fn a_bad_path_is_refused_before_any_work() {
    let desk = Desk::new();
    let held = File::create(desk.path("held.json")).unwrap();
    held.lock().unwrap();
    for (path, cause) in [
        ("missing/trace.json", "cannot write the trace missing/trace.json"),
        (".", "an ordinary file"),
        ("-", "an ordinary file"),
        ("essay.txt", "not one of emend's traces"),
        ("held.json", "another process is writing it"),
    ] {
        fails(
            &mut desk.command(emend(), &format!("train recipe.toml --out run --profile {path}")),
            cause,
        );
    }
    assert_eq!(fs::read_to_string(desk.path("essay.txt")).unwrap(), TEXT);
    assert!(!desk.path("run").exists());
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod on_the_simulator {
    use super::*;
    use common::simulated;

    /// Stands in for NVIDIA's library, and prints what it is told.
    const NVTX: &str = r#"#include <stdio.h>
        extern "C" int nvtxRangePushA(const char* name) { return fprintf(stderr, "push %s\n", name); }
        extern "C" int nvtxRangePop() { return fputs("pop\n", stderr); }"#;

    #[test]
    fn each_launch_has_a_slice_on_the_device_and_an_nvtx_range() {
        let desk = Desk::new();
        fs::write(desk.path("nvtx.cpp"), NVTX).unwrap();
        let compile = "-shared -fPIC nvtx.cpp -o libnvtx3interop.so.1";
        succeeds(&mut desk.command(Command::new("g++"), compile));
        let correct = |options| {
            let mut command =
                desk.correct(simulated(), &format!("essay.txt --device cuda {options}"));
            outputs(command.env("LD_LIBRARY_PATH", desk.path("")))
        };
        let ([plain, silence], [text, notes]) = (correct(""), correct("--profile trace.json"));
        assert!(text == plain && !silence.contains("push"));

        let slices = desk.slices("trace.json");
        let of = |category| slices.iter().filter(move |slice| slice.category == category);
        assert_eq!(of("launch").count(), of("device").count());
        for (launch, run) in of("launch").zip(of("device")) {
            assert!(launch.path.ends_with(&run.path) && launch.sizes == run.sizes, "{run:?}");
            assert!(run.track.ends_with("not a GPU's"), "{run:?}");
        }
        let steps = slices.iter().filter(|slice| slice.path == "rewrite/batch/step").count();
        assert_eq!(of("device").filter(|run| run.path == "search_update").count(), steps);
        assert!(notes.contains("has no times") && !notes.contains("total ms"), "{notes}");

        let count = |start| notes.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!(count("push matmul"), calls_in_summary(&notes, "matmul"));
        assert!(count("push layer 1") > 1 && count("push") == count("pop"));
    }

    /// The simulator fails a capture that is asked for an event's time.
    #[test]
    fn kernels_in_a_captured_graph_are_left_untimed() {
        let desk = Desk::new();
        let arguments = "bench kernels --tiny attention forward --device cuda --profile trace.json";
        succeeds(&mut desk.command(simulated(), arguments));
        let slices = desk.slices("trace.json");
        let count = |category| slices.iter().filter(|slice| slice.category == category).count();
        assert!((1..count("launch")).contains(&count("device")));
    }

    #[test]
    fn each_training_process_has_its_own_trace() {
        let desk = Desk::new();
        let arguments = "train recipe.toml --out run --device cuda:all --profile trace.json";
        succeeds(desk.command(simulated(), arguments).env("CUDA_SIM_DEVICES", "2"));
        for name in ["trace.json", "trace.rank1.json"] {
            find(&desk.slices(name), "step/update/all-reduce");
        }
        assert!(find(&desk.slices("trace.rank1.json"), "adamw").track.starts_with("cuda:1"));
    }
}
