"""The results as a Markdown table."""

from dataclasses import dataclass
from importlib.metadata import version
from statistics import mean, median

from peers import machine
from peers.job import THREADS, Job, Measurement

PACKAGES = ["ctranslate2", "onnxruntime", "torch", "transformers", "peft"]
COLUMNS = ["Work", "Sentences", "Peer", "Peer's rate", "emend's rate", "Ratio", "Same text"]
COLUMNS += ["Peer's settings"]


def with_range(ratios: list[float]) -> str:
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{median(ratios):.2f}{spread}"


@dataclass(frozen=True)
class Comparison:
    """One measurement of each side per round."""

    work: str
    peer: str
    job: Job
    ours: list[Measurement]
    theirs: list[Measurement]

    def cells(self) -> list[str]:
        ratios = [a.rate / b.rate for a, b in zip(self.ours, self.theirs, strict=True)]
        below, above = ("", "") if all(m.finished for m in self.theirs) else ("< ", "> ")
        same = [a == b for a, b in zip(self.ours[0].outputs, self.theirs[0].outputs, strict=True)]
        return [
            self.work,
            str(len(self.job.sentences)),
            self.peer,
            f"{below}{median(m.rate for m in self.theirs):.1f}",
            f"{median(m.rate for m in self.ours):.1f}",
            f"{above}{with_range(ratios)}",
            f"{mean(same):.1%}" if same else "",
            ", ".join(f"{name} = {value}" for name, value in self.job.settings.items()),
        ]


def table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_top(columns: list[str]) -> str:
    return "\n".join(["", table_line(columns), table_line(["---"] * len(columns))])


def heading(emend_version: str, rounds: int) -> str:
    versions = ", ".join([emend_version, *(f"{name} {version(name)}" for name in PACKAGES)])
    return "\n".join(
        [
            f"{machine.DESCRIPTION}, {THREADS} threads. Rounds: {rounds}, shown as medians.",
            f"{versions}.",
            "A ratio above 1 means that emend is faster. < marks a peer that finished no step.",
        ]
    )
