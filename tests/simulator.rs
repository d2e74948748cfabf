//! The CUDA simulator catches planted faults, and passes their correct twins.
//!
//! The cases are in `cuda-sim/planted`, and need only g++.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::io::Write;
use std::process::{Command, Output, Stdio};

type Settings<'a> = &'a [(&'a str, &'a str)];

fn script(name: &str) -> Command {
    let mut command = Command::new(format!("{}/tests/cuda-sim/{name}", env!("CARGO_MANIFEST_DIR")));
    for (variable, _) in std::env::vars_os() {
        if variable.as_encoded_bytes().starts_with(b"CUDA_") {
            command.env_remove(variable);
        }
    }
    command
}

fn run(arguments: &[&str], settings: Settings) -> Output {
    script("planted/run").args(arguments).envs(settings.iter().copied()).output().unwrap()
}

fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// Returns standard output.
fn passes(arguments: &[&str], settings: Settings) -> String {
    let output = run(arguments, settings);
    assert!(output.status.success(), "{}: {}", output.status, printed(&output));
    String::from_utf8(output.stdout).unwrap()
}

fn fails(arguments: &[&str], settings: Settings, phrases: &[&str]) {
    let output = run(arguments, settings);
    let text = printed(&output);
    assert_eq!(output.status.code(), Some(1), "{text}");
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in: {text}");
    }
}

/// A test for each case: the twin passes in every order, and the fault fails with these phrases.
macro_rules! planted {
    ($($case:ident: $phrases:expr,)*) => {$(
        #[test]
        fn $case() {
            for order in ["forward", "reverse", "mixed"] {
                passes(&[stringify!($case)], &[("CUDA_SIM_ORDER", order)]);
            }
            fails(&[stringify!($case), "faulty"], &[], &$phrases);
        }
    )*};
}

planted! {
    missing_barrier: ["wrong result"],
    write_past_end: [
        "ILLEGAL_ADDRESS",
        "write_past_end: block (",
        "thread (63, 0, 0): write out of bounds at byte 256 of a 256-byte buffer",
    ],
    write_before_start: ["ILLEGAL_ADDRESS", "write out of bounds next to a 256-byte buffer"],
    read_past_end: ["ILLEGAL_ADDRESS", "read out of bounds"],
    write_past_shared: ["ILLEGAL_ADDRESS", "write out of bounds", "in shared memory"],
    stale_shared: ["wrong result"],
    copy_vectors: ["MISALIGNED_ADDRESS", "misaligned 16-byte load"],
    return_before_barrier: ["LAUNCH_FAILED", "has returned", "is at the barrier"],
    different_barriers: ["LAUNCH_FAILED", "not all threads meet"],
    shuffle_in_part: ["LAUNCH_FAILED", "has returned", "is at the warp operation"],
    read_before_wait: ["wrong result"],
    tensor_product: ["wrong result"],
    short_argument_list: ["INVALID_VALUE", "16 bytes, but the PTX declares 24"],
    stale_ptx: ["INVALID_PTX", "the PTX of copy is stale"],
    host_pointer: ["ILLEGAL_ADDRESS", "argument 0", "not device memory"],
    too_many_threads: ["INVALID_VALUE", "the limit is 64"],
    tall_grid: ["INVALID_VALUE", "65536"],
    shared_limit_not_raised: ["INVALID_VALUE", "too much shared memory"],
    shared_beyond_the_device: ["INVALID_VALUE", "too much shared memory"],
    static_and_dynamic_shared: ["OUT_OF_RESOURCES", "too much shared memory"],
    unwritten_memory: ["wrong result"],
    no_current_context: ["INVALID_CONTEXT"],
    allocation_in_capture: ["CAPTURE_INVALIDATED", "forbidden during stream capture"],
    freed_before_replay: ["ILLEGAL_ADDRESS", "was freed"],
    unrecorded_event: ["INVALID_HANDLE", "never recorded"],
}

#[test]
fn one_order_alone_can_hide_a_missing_barrier() {
    let case = ["missing_barrier", "faulty"];
    passes(&case, &[("CUDA_SIM_ORDER", "forward")]);
    fails(&case, &[("CUDA_SIM_ORDER", "reverse")], &["wrong result"]);
}

#[test]
fn a_fault_sticks_to_the_context() {
    passes(&["fault_is_sticky"], &[]);
}

#[test]
fn the_environment_describes_the_machine() {
    assert_eq!(passes(&["machine"], &[]), "CUDA simulator 0\n");
    let chosen = [("CUDA_SIM_DEVICES", "3"), ("CUDA_VISIBLE_DEVICES", "2,0,7,1")];
    assert_eq!(passes(&["machine"], &chosen), "CUDA simulator 2\nCUDA simulator 0\n");

    for (variable, value, error) in [
        ("CUDA_SIM_DEVICES", "0", "NO_DEVICE"),
        ("CUDA_VISIBLE_DEVICES", "", "NO_DEVICE"),
        ("CUDA_SIM_CAPABILITY", "7.5", "INVALID_PTX"),
        ("CUDA_SIM_DRIVER", "12020", "UNSUPPORTED_PTX_VERSION"),
        ("CUDA_SIM_MEMORY", "511", "OUT_OF_MEMORY"),
        ("CUDA_SIM_ORDER", "sideways", "must be forward, reverse or mixed"),
    ] {
        fails(&["machine"], &[(variable, value)], &[error]);
    }
}

#[test]
fn processes_sum_in_rank_order() {
    passes(&["all_reduce"], &[]);
}

#[test]
fn a_dead_peer_hangs_the_stream_until_the_abort() {
    passes(&["dead_peer"], &[]);
}

#[test]
fn run_passes_input_output_and_status_through() {
    let mut command = script("run");
    command.args(["sh", "-c", "cat; exit 7"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"unchanged").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"unchanged"[..]));
}
