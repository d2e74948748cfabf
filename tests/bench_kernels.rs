//! `emend bench kernels`. Nothing here depends on how long anything takes.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{emend, fails, succeeds};
use serde_json::{Value, json};

fn kernels(mut emend: Command, options: &str) -> Command {
    emend.args(["bench", "kernels"]).args(options.split_whitespace());
    emend
}

fn on_cpu(options: &str) -> Command {
    let threads = if options.contains("--threads") { "" } else { "--threads 1" };
    kernels(emend(), &format!("--tiny --device cpu {threads} {options}"))
}

fn records(mut command: Command) -> Vec<Value> {
    let report = succeeds(command.arg("--json"));
    report.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn field(records: &[Value], name: &str) -> Vec<String> {
    records.iter().map(|record| record[name].as_str().unwrap().to_owned()).collect()
}

/// The first record as if it had taken `seconds`, saved as a Windows editor would.
fn save(folder: &Path, name: &str, records: &[Value], seconds: f64, spread: f64) {
    let mut record = records[0].clone();
    (record["seconds"], record["spread"]) = (json!(seconds), json!(spread));
    fs::write(folder.join(name), format!("\u{feff}{record}\r\n\r\n")).unwrap();
}

#[test]
fn signature_kernels_are_timed_forward_and_backward_beside_unfused_ones() {
    let records = records(on_cpu(""));
    for record in &records {
        let positive = ["seconds", "bytes_per_second", "roofline_share", "peak_bytes"];
        assert!(positive.iter().all(|&name| record[name].as_f64() > Some(0.0)), "{record}");
        assert!(record["spread"].is_f64() && record["simulated"] == false, "{record}");
    }
    let names = field(&records, "name").join("\n");
    let fused = ["attention", "cross_entropy_projected", "biaffine_arcs", "biaffine_labels", "gcn"];
    for operation in fused.iter().flat_map(|name| [name.to_string(), format!("{name}_unfused")]) {
        for passes in ["forward", "forward+backward"] {
            assert!(names.contains(&format!("{operation} {passes} tiny")), "{names}");
        }
    }
}

#[test]
fn a_product_is_counted_exactly_and_scratch_memory_is_seen() {
    let shape = "--precision f32 --shape rows=3,outputs=64,depth=128 --cache warm,cold";
    let [warm, cold] = &records(on_cpu(&format!("matmul --skip backward {shape}")))[..] else {
        panic!("reshaped cases that are alike run once");
    };
    assert_eq!(cold["name"], "matmul forward tiny 3x64x128 cold");
    assert_eq!(warm["operations"], 2 * 3 * 64 * 128);
    assert_eq!(warm["bytes"], 4 * (3 * 128 + 64 * 128 + 3 * 64));

    // The fused loss keeps its logits in memory of its own.
    let loss = &records(on_cpu("projected --shape rows=40,vocabulary=500 --skip unfused"))[0];
    assert!(
        loss["peak_bytes"].as_u64() >= loss["bytes"].as_u64().map(|bytes| bytes + 4 * 40 * 500)
    );
}

#[test]
fn precisions_instruction_sets_and_threads_multiply() {
    let options = "--precision f32,int8 --isa portable --threads 1,2 gelu --skip backward,gated";
    let records = records(on_cpu(options));
    // GELU alone is f32 whatever is asked for, so it runs once on each device.
    assert_eq!(field(&records, "precision"), ["f32", "int8", "f32"].repeat(2));
    assert_eq!(
        field(&records, "device")[2..4],
        ["cpu (portable, 1 thread)", "cpu (portable, 2 threads)"]
    );
}

/// The simulator refuses a graph that allocates or waits for the host.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn every_kernel_runs_on_the_simulator_and_none_is_given_a_rate() {
    let on_gpu = |options| kernels(common::simulated(), &format!("--tiny --device cuda {options}"));
    let records = records(on_gpu("--precision f32,bf16"));
    let names = field(&records, "name");
    let on_both = succeeds(&mut on_cpu("--list"));
    assert!(
        on_both.lines().all(|line| names.iter().any(|name| line.starts_with(&format!("{name} "))))
    );
    for operation in ["matmul_alone", "beam_update", "draft_update"] {
        assert!(names.iter().any(|name| name.starts_with(operation)));
    }
    for record in &records {
        assert!(record["simulated"] == true && record.get("roofline_share").is_none(), "{record}");
        let [filled, limit] =
            ["filled", "limit"].map(|share| record["occupancy"][0][share].as_f64());
        assert!(Some(0.0) < filled && filled <= limit && limit <= Some(1.0), "{record}");
    }
    let table = succeeds(&mut on_gpu("tanh --cache cold"));
    assert!(
        table.contains("tanh_backward") && !table.contains("µs") && !table.contains(" ms"),
        "{table}"
    );
    fails(&mut on_gpu("--plot plot.svg"), "the simulator has no roofline");
}

#[test]
fn cases_are_listed_chosen_and_run_alone() {
    let list = succeeds(&mut on_cpu("--list gcn backward --skip unfused"));
    assert!(list.starts_with("gcn forward+backward tiny 2x5x16x3 "), "{list}");
    assert!(
        list.ends_with(" sentences=2,length=5,width=16,labels=3\n") && list.lines().count() == 1
    );
    let table = succeeds(&mut on_cpu("dropout"));
    assert!(table.starts_with("device: cpu") && table.lines().count() == 4, "{table}");

    // This name is also the start of the cold case's.
    let alone = succeeds(&mut on_cpu("matmul forward tiny 2x16x16 --calls 3"));
    assert!(alone.contains("called 3 times"), "{alone}");
    fails(&mut on_cpu("matmul --calls 3"), "--calls takes one case");
}

#[test]
fn impossible_choices_are_refused() {
    for (options, cause) in [
        ("nonsense", "no case's name contains `nonsense`"),
        ("gcn --skip gcn", "--skip leaves no case"),
        ("gcn --shape heads=2", "no chosen case has the dimension `heads`"),
        ("gcn --shape width=0", "a dimension is zero"),
        ("gcn --shape labels=1", "`labels` is less than 2"),
        ("attention --shape length=9999", "`length` is more than 512"),
        ("top_k --shape k=51", "`k` is more than `vocabulary`"),
        ("matmul --shape rows=18446744073709551615", "multiply to more than"),
        ("copy --shape rows=1000000000", "it needs 8 GiB or more"),
    ] {
        fails(&mut on_cpu(options), cause);
    }
}

#[test]
fn only_a_slowing_beyond_the_noise_fails_a_comparison() {
    let (folder, records) = (tempfile::tempdir().unwrap(), records(on_cpu("dropout")));
    save(folder.path(), "old.json", &records, 1.0, 0.02);
    let compare = |seconds, spread, options: &str| {
        save(folder.path(), "new.json", &records, seconds, spread);
        let mut command =
            kernels(emend(), &format!("--load new.json --compare old.json {options}"));
        let output = command.current_dir(&folder).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    for (seconds, spread, options, status, words) in [
        (1.06, 0.0, "", 0, "0 faster, 0 slower, 1 within the noise"),
        (1.08, 0.0, "", 1, "SLOWER 1.08x"),
        (1.08, 0.1, "", 0, "1 within the noise"),
        (1.08, 0.0, "--tolerance 10", 0, "1 within the noise"),
        (0.5, 0.0, "", 0, "faster 2.00x"),
    ] {
        let (found, report) = compare(seconds, spread, options);
        assert!(found == status && report.contains(words), "{found}: {report}");
    }
    let (status, report) = compare(2.0, 0.0, "--json");
    assert!(status == 1 && serde_json::from_str::<Value>(&report).is_ok(), "{report}");

    let unrelated = on_cpu("fill --compare old.json").current_dir(&folder).output().unwrap();
    assert!(!unrelated.status.success());
    fs::write(folder.path().join("old.json"), format!("{}\n{{}}", records[0])).unwrap();
    fails(on_cpu("--compare old.json").current_dir(&folder), "at line 2");
}

#[test]
fn the_plot_has_a_point_for_each_case_and_keeps_names_as_text() {
    let (folder, mut records) = (tempfile::tempdir().unwrap(), records(on_cpu("gcn")));
    records[0]["name"] = json!("<script>&");
    let lines: Vec<String> = records.iter().map(Value::to_string).collect();
    fs::write(folder.path().join("run.json"), lines.join("\n")).unwrap();
    succeeds(kernels(emend(), "--load run.json --plot plot.svg").current_dir(&folder));
    let svg = fs::read_to_string(folder.path().join("plot.svg")).unwrap();
    assert_eq!(svg.matches("% of its roofline").count(), 4);
    assert!(svg.contains("&lt;script&gt;&amp;") && !svg.contains("NaN"), "{svg}");
}
