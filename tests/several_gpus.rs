//! `emend train` on several simulated GPUs, with the tiny model.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PAIRS: &str = "He sees a dog.\tHe sees a cat.\nWe go.\tWe go home.\nA dog.\tA cat.\n";

/// Two pairs fill a batch, so each epoch ends with a batch of one, and a rank without work.
const STAGE: &str = r#"
[[stage]]
data = [{ format = "tsv", path = "pairs.tsv" }]
validation = [{ format = "tsv", path = "pairs.tsv" }]
max_steps = 2
batch_tokens = 16
learning_rate = 1e-3
dropout = 0.1
checkpoint_every = 1
"#;
const ENDLESS: [&str; 2] = ["--set", "stage.0.max_steps=100000"];

/// The variables that put the simulator in the driver's place. Its script is asked only once,
/// because it looks for changed sources each time.
static SIMULATOR: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let names = ["LD_LIBRARY_PATH", "CUDA_SIM_MODULES"];
    let mut script = Command::new(format!("{ROOT}/tests/cuda-sim/run"));
    let output = script.arg("printenv").args(names).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    names.into_iter().zip(String::from_utf8_lossy(&output.stdout).lines().map(From::from)).collect()
});

/// A process that does not outlive its test.
struct Process(Child);

impl Process {
    fn start(command: &mut Command) -> Self {
        Self(command.stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Standard error closes only when the process's children have ended too.
    #[track_caller]
    fn ends_with(mut self, status: Option<i32>, phrase: &str) -> String {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        let message = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        assert_eq!(self.0.wait().unwrap().code(), status, "{message}");
        assert!(message.contains(phrase), "{message}");
        message
    }

    #[track_caller]
    fn succeeds(self) -> String {
        self.ends_with(Some(0), "")
    }

    #[track_caller]
    fn fails(self, cause: &str) {
        self.ends_with(Some(1), cause);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn wait_until(mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(50), "gave up waiting");
        thread::sleep(Duration::from_millis(5));
    }
}

struct Cluster {
    folder: TempDir,
    port: u16,
}

impl Cluster {
    fn new(stages: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { folder: tempdir().unwrap(), port };
        let model = format!("[model]\nbase = '{ROOT}/tests/fixtures/tiny-bart'");
        fs::write(cluster.path("recipe.toml"), format!("precision = 'f32'\n{model}\n{stages}"))
            .unwrap();
        fs::write(cluster.path("pairs.tsv"), PAIRS).unwrap();
        cluster
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn emend(&self, gpus: usize) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_emend"));
        command.current_dir(&self.folder).env_clear().envs(SIMULATOR.iter().cloned());
        command.env("CUDA_SIM_DEVICES", gpus.to_string());
        command
    }

    fn train(&self, out: &str, device: &str, gpus: usize) -> Command {
        let mut command = self.emend(gpus);
        command.args(["train", "recipe.toml", "--out", out, "--device", device]);
        command
    }

    /// One process, as torchrun starts it. Only rank 0 is told the real folder.
    fn torchrun(&self, rank: usize, ranks: usize) -> Command {
        let mut command = self.train(if rank == 0 { "out" } else { "unused" }, "auto", ranks);
        let numbers = [("RANK", rank), ("LOCAL_RANK", rank), ("WORLD_SIZE", ranks)];
        command.envs(numbers.map(|(name, number)| (name, number.to_string())));
        command.env("MASTER_ADDR", "localhost").env("MASTER_PORT", self.port.to_string());
        command
    }

    /// One of two tasks that each see only their own GPU.
    fn srun(&self, rank: usize) -> Command {
        let mut command = self.train(if rank == 0 { "out" } else { "unused" }, "cuda", 2);
        let names = ["SLURM_PROCID", "SLURM_LOCALID", "CUDA_VISIBLE_DEVICES"];
        command.envs(names.map(|name| (name, rank.to_string())));
        command.envs([("SLURM_STEP_NUM_TASKS", "2"), ("SLURM_STEP_NUM_NODES", "1")]);
        command.env("EMEND_PORT", self.port.to_string());
        command
    }

    fn logged(&self, out: &str, event: &str, field: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path(out).join("log.jsonl")).unwrap_or_default();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|line| line["event"] == event).map(|line| line[field].clone()).collect()
    }

    fn wait_for_steps(&self, steps: usize) {
        wait_until(|| self.logged("out", "step", "step").len() >= steps);
    }

    /// Compares the run in `out` with the one in `reference`.
    #[track_caller]
    fn expect_same_training(&self, reference: &str) {
        let both = |event, field| ["out", reference].map(|out| self.logged(out, event, field));
        for [ours, theirs] in [both("step", "tokens"), both("validation", "best")] {
            assert_eq!(ours, theirs);
        }
        for [ours, theirs] in
            [both("step", "loss"), both("step", "gradient_norm"), both("validation", "loss")]
        {
            for (ours, theirs) in ours.iter().zip(theirs) {
                let ratio = ours.as_f64().unwrap() / theirs.as_f64().unwrap();
                assert!((ratio - 1.0).abs() < 1e-4, "{ours} against {theirs}");
            }
        }
        let files = ["out", reference].map(|out| self.path(out).join("model.safetensors"));
        let [ours, theirs] = files.map(|path| weights(&path));
        let gaps: Vec<f32> = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).collect();
        let mean = gaps.iter().sum::<f32>() / gaps.len() as f32;
        let largest = gaps.into_iter().fold(0.0, f32::max);
        println!("weights differ by {mean:e} on average, and by {largest:e} at most");
        // One update moves a weight by about 1e-3. Where the true gradient is zero, as for the
        // keys' biases, Adam magnifies rounding errors to a good part of that.
        assert!(mean < 1e-6 && largest < 5e-4);
    }
}

/// Every value in a safetensors file of f32.
fn weights(path: &Path) -> Vec<f32> {
    let bytes = fs::read(path).unwrap();
    let (length, rest) = bytes.split_first_chunk().unwrap();
    let values = rest[u64::from_le_bytes(*length) as usize..].as_chunks().0;
    values.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn two_gpus_train_to_the_same_weights_as_one() {
    let cluster = Cluster::new(&[STAGE, STAGE, "accumulate = 2"].concat());
    let one = Process::start(&mut cluster.train("one", "cuda", 1));
    let message = Process::start(&mut cluster.train("out", "cuda:all", 2)).succeeds();
    assert_eq!(message.matches("the model is in").count(), 1, "{message}");
    one.succeeds();
    assert_eq!(cluster.logged("out", "start", "processes"), [2]);
    assert_eq!(cluster.logged("one", "start", "nccl"), [Value::Null]);
    cluster.expect_same_training("one");
}

#[test]
fn a_death_stops_the_others_and_the_run_resumes_on_other_devices() {
    let cluster = Cluster::new(&STAGE.replace("max_steps = 2", "max_steps = 7"));
    Process::start(&mut cluster.train("unbroken", "cpu", 0)).succeeds();

    let [first, second, mut third] =
        [0, 1, 2].map(|rank| Process::start(&mut cluster.torchrun(rank, 3)));
    cluster.wait_for_steps(2);
    third.0.kill().unwrap();
    let killed = Instant::now();
    first.fails("rank 2 has died");
    second.fails("rank 2 has died");
    println!("stopped after {:?}", killed.elapsed());

    let [mut first, second] = [0, 1].map(|rank| Process::start(&mut cluster.srun(rank)));
    cluster.wait_for_steps(4);
    first.0.kill().unwrap();
    second.fails("rank 0 has died");
    drop(first);

    Process::start(&mut cluster.train("out", "cpu", 0)).succeeds();
    assert_eq!(cluster.logged("out", "start", "processes"), [3, 2, 1]);
    assert!(!cluster.path("unused").exists());
    cluster.expect_same_training("unbroken");
}

#[test]
fn killing_the_parent_ends_its_children() {
    let cluster = Cluster::new(STAGE);
    let mut parent = Process::start(cluster.train("out", "cuda:all", 2).args(ENDLESS));
    cluster.wait_for_steps(1);
    parent.0.kill().unwrap();
    parent.ends_with(None, "rank 0 has died");
}

#[test]
fn all_ranks_stop_early_or_diverge_together() {
    let cluster = Cluster::new(&format!("{STAGE}validate_every = 1\npatience = 1"));
    let start = |setting| {
        [0, 1].map(|rank| Process::start(cluster.srun(rank).args(ENDLESS).args(["--set", setting])))
    };
    for rank in start("stage.0.learning_rate=1e30") {
        rank.fails("not finite after step 1");
    }
    let [_, follower] = start("stage.0.learning_rate=0").map(Process::succeeds);
    assert_eq!(follower, "");
    assert_eq!(cluster.logged("out", "stage_end", "stopped_early"), [true]);
}

#[test]
fn strangers_neither_join_nor_derail_a_run() {
    let cluster = Cluster::new(&STAGE.replace("max_steps = 2", "max_steps = 1"));
    let first = Process::start(&mut cluster.torchrun(0, 2));
    let call = || TcpStream::connect(("127.0.0.1", cluster.port));
    wait_until(|| call().is_ok());
    let _silent = call().unwrap();
    call().unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    Process::start(cluster.torchrun(1, 2).env("TORCHELASTIC_RUN_ID", "other")).fails("another job");
    Process::start(&mut cluster.torchrun(1, 3)).fails("counts 2 processes");
    Process::start(&mut cluster.torchrun(0, 2)).fails("cannot listen");
    Process::start(&mut cluster.torchrun(1, 2)).succeeds();
    first.succeeds();
}

#[test]
fn one_ranks_mistake_stops_all_before_they_write() {
    let cluster = Cluster::new(STAGE);
    fs::create_dir(cluster.path("elsewhere")).unwrap();
    fs::copy(cluster.path("recipe.toml"), cluster.path("elsewhere/recipe.toml")).unwrap();
    let both_fail = |second: &mut Command, cause| {
        for rank in [&mut cluster.torchrun(0, 2), second].map(Process::start) {
            rank.fails(cause);
        }
    };
    let second = || cluster.torchrun(1, 2);
    both_fail(second().args(["--set", "stage.0.learning_rate=1"]), "differ in their recipe");
    both_fail(second().current_dir(cluster.path("elsewhere")), "pairs.tsv");
    fs::write(cluster.path("elsewhere/pairs.tsv"), PAIRS.replace("cat", "dog")).unwrap();
    both_fail(second().current_dir(cluster.path("elsewhere")), "differ in their data");
    both_fail(second().env("CUDA_SIM_DEVICES", "0"), "needs a GPU");
    both_fail(second().env("LOCAL_RANK", "0"), "a GPU of its own");
    assert!(!cluster.path("out").exists());
}

#[test]
fn a_launchers_only_process_uses_nccl_and_nothing_else_loads_it() {
    let cluster = Cluster::new(&STAGE.replace("max_steps = 2", "max_steps = 1"));
    Process::start(&mut cluster.torchrun(0, 1)).ends_with(Some(0), "rank 0 of 1 through NCCL 2.");

    // An empty file hides both the stand-in and any real library.
    fs::write(cluster.path("libnccl.so.2"), "").unwrap();
    let search_path = format!("{}:{}", cluster.path("").display(), SIMULATOR[0].1);
    let without_nccl = |device| {
        let mut command = cluster.train("out", device, 2);
        let batch_script = [("SLURM_PROCID", "0"), ("SLURM_NTASKS", "2")];
        Process::start(command.env("LD_LIBRARY_PATH", &search_path).envs(batch_script))
    };
    without_nccl("cuda:all").fails("cannot load NCCL");
    without_nccl("cuda").succeeds();
}

#[test]
fn only_train_takes_every_gpu() {
    let cluster = Cluster::new(STAGE);
    let selftest = Process::start(cluster.emend(2).args(["selftest", "--device", "cuda:all"]));
    selftest.fails("only `emend train`");
}
