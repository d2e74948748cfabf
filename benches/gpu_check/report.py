"""The rows that steps produce, and the Markdown report that is made of them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

Verdict = Literal["passed", "FAILED", "skipped"]

# A failure's output is cut to this many lines from each end.
OUTPUT_LINES = 40

NO_GPU = (
    "**This is a rehearsal, and its timings mean nothing.** emend ran on the CUDA simulator and"
    " PyTorch on the CPU, with tiny shapes."
)

METHODS = {
    "Kernels": (
        "Both sides repeat the work inside a CUDA graph and time its replays with device events,"
        " so caches are warm and the host's launches are left out. PyTorch gets the fastest of"
        " several compositions, without `torch.compile`. It may read and write bf16, whereas"
        " emend's tensors are f32. A batch's sentences are equally long, so nothing is padded."
        " `matmul` includes rounding the f32 input to bf16, and `matmul_alone` does not."
    ),
    "Decoding": (
        "Random weights never end a sentence, so both sides decode the same number of tokens:"
        " emend's length limit. They do not copy their source either, so emend's draft is off."
        " transformers runs `generate` in bf16 with fused attention, uncompiled, at the better of"
        " two batch sizes. Times are by the host's clock, for one sentence, without start-up."
    ),
    "Training": (
        "One update of all weights, with dropout, label smoothing, clipping and AdamW, by the"
        " host's clock. PyTorch runs transformers' BART under bf16 autocast, with fused attention"
        " and fused AdamW, uncompiled. Sentences are equally long, so nothing is padded."
    ),
}


@dataclass(frozen=True)
class Fact:
    name: str
    value: str


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str
    output: str = ""

    @staticmethod
    def of(name: str, passed: bool, detail: str, output: str = "") -> "Check":
        return Check(name, "passed" if passed else "FAILED", detail, "" if passed else output)

    @staticmethod
    def failed(name: str, problem: str) -> "Check":
        """The problem's first line goes in the table, and the rest below it."""
        detail, _, output = problem.partition("\n")
        return Check(name, "FAILED", detail, output)


@dataclass(frozen=True)
class Race:
    """The same work on both sides, in seconds. `goal` is the least ratio that is wanted."""

    section: str
    name: str
    ours: float
    spread: float
    theirs: float | None
    peer: str
    goal: float | None

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def outcome(self) -> str:
        if self.ratio is None:
            return "skipped"
        return "" if self.goal is None else "met" if self.ratio >= self.goal else "MISSED"

    def cells(self, judged: bool) -> list[str]:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        goal = "" if self.goal is None else f"{self.goal:g}"
        times = [duration(self.ours), f"{self.spread:.0%}", duration(self.theirs)]
        return [self.name, *times, ratio, goal, self.outcome if judged else "", self.peer]


Row = Fact | Check | Race


def append_row(path: Path, row: Row) -> None:
    with path.open("a") as file:
        file.write(json.dumps([type(row).__name__, asdict(row)]) + "\n")


def read_rows(path: Path) -> list[Row]:
    kinds: dict[str, type[Row]] = {"Fact": Fact, "Check": Check, "Race": Race}
    # A step that was stopped may have left its last line unfinished.
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [kinds[kind](**fields) for kind, fields in map(json.loads, lines)]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{1e6 * seconds:.1f} µs" if seconds < 1e-3 else f"{1e3 * seconds:.2f} ms"


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "/") for cell in cells) + " |"

    return "\n".join(map(line, [heading, ["---"] * len(heading), *rows]))


def excerpt(output: str) -> str:
    """The first fault is near the start, and the verdict at the end."""
    lines = output.strip().splitlines()
    if len(lines) > 2 * OUTPUT_LINES:
        middle = lines[OUTPUT_LINES:-OUTPUT_LINES]
        lines[OUTPUT_LINES:-OUTPUT_LINES] = ["[...]", *(s for s in middle if "FAILED" in s)]
    return "\n".join(["```text", *lines, "```"])


@dataclass
class Report:
    rehearsal: bool
    waiting: list[str]
    facts: list[Fact] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    races: list[Race] = field(default_factory=list)
    step_seconds: dict[str, float] = field(default_factory=dict)

    def add_step(self, name: str, rows: Sequence[Row], seconds: float) -> str:
        """Returns a line of progress."""
        self.waiting.remove(name)
        self.step_seconds[name] = seconds
        checks = [row for row in rows if isinstance(row, Check)]
        self.checks += checks
        self.facts += [row for row in rows if isinstance(row, Fact)]
        self.races += [row for row in rows if isinstance(row, Race)]
        notes = [f"{c.verdict}: {c.name}: {c.detail}" for c in checks if c.verdict != "passed"]
        return "\n    ".join([f"{name}: {seconds:.0f} s", *notes])

    def count(self, verdict: Verdict) -> int:
        return sum(check.verdict == verdict for check in self.checks)

    def summary(self) -> str:
        passed, failed, skipped = self.count("passed"), self.count("FAILED"), self.count("skipped")
        checks = f"Checks: {passed} passed, {failed} failed, {skipped} skipped."
        if self.rehearsal:
            return f"{checks} A rehearsal says nothing about speed."
        outcomes = [race.outcome for race in self.races if race.goal]
        met, missed, skipped = map(outcomes.count, ["met", "MISSED", "skipped"])
        return f"{checks} Speed goals: {met} met, {missed} missed, {skipped} skipped."

    def write(self, path: Path) -> None:
        parts = ["# emend's GPU check", *([NO_GPU] if self.rehearsal else []), self.summary()]
        if self.waiting:
            parts += [f"**Unfinished.** Still to run: {', '.join(self.waiting)}."]
        parts += ["\n".join(f"- {fact.name}: {fact.value}" for fact in self.facts), "## Checks"]
        checks = ([check.name, check.verdict, check.detail] for check in self.checks)
        parts += [table(["Check", "Verdict", "Detail"], checks)]
        for check in self.checks:
            parts += [f"### {check.name}", excerpt(check.output)] if check.output.strip() else []

        heading = ["Work", "emend", "Spread", "Peer", "Peer / emend", "Goal", "", "Peer's method"]
        for section, method in METHODS.items():
            races = [
                race.cells(judged=not self.rehearsal)
                for race in self.races
                if race.section == section
            ]
            parts += [f"## {section}", method, table(heading, races)] if races else []
        times = ([name, f"{seconds:.0f}"] for name, seconds in self.step_seconds.items())
        parts += ["## Steps", table(["Step", "Seconds"], times)]
        path.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")
