"""The rows that compare single kernels: cases of `emend bench kernels`, and the same in PyTorch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from peers import job as jobs
from peers.emend import Emend
from peers.prepare import cache_key, note
from peers.report import with_range

COLUMNS = ["Kernel", "Precision", "Peer's ms", "emend's ms", "Ratio", "emend's share of roofline"]
COLUMNS += ["PyTorch's fastest method"]

Case = dict[str, Any]


@dataclass(frozen=True)
class KernelRow:
    title: str
    selections: list[str]  # Each is the arguments of one `emend bench kernels`.
    has_peer: bool = True


PRODUCTS = "matmul base forward --skip backward --precision f32,bf16,int8"
FUSED = "base forward+backward --skip unfused,biased,projected"
KERNEL_ROWS = {
    "products": KernelRow(
        "Matrix products",
        [f"{PRODUCTS} --cache warm --shape rows={rows}" for rows in (256, 1024)],
    ),
    "cold-products": KernelRow("Cold weights", [f"{PRODUCTS} cold"], has_peer=False),
    "signature": KernelRow(
        "Signature kernels",
        [
            *(f"{family} {FUSED}" for family in ("biaffine", "gcn", "attention")),
            f"cross_entropy {FUSED} --shape rows={jobs.BATCH_TOKENS}",
        ],
    ),
}


@dataclass
class Race:
    """One of each side's measurements per round."""

    ours: list[Case] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    method: str = ""

    def cells(self) -> list[str]:
        seconds = [case["seconds"] for case in self.ours]
        ratios = [theirs / ours for theirs, ours in zip(self.theirs, seconds, strict=False)]
        return [
            self.ours[0]["name"],
            self.ours[0]["precision"],
            f"{1e3 * median(self.theirs):.3f}" if ratios else "",
            f"{1e3 * median(seconds):.3f}",
            with_range(ratios) if ratios else "",
            f"{median(case['roofline_share'] for case in self.ours):.0%}",
            self.method,
        ]


def compare(row: KernelRow, emend: Emend, cache: Path, rounds: int) -> list[Race]:
    """PyTorch's first turn tries every method. Later turns and runs time only each winner."""
    path = cache / f"methods-{cache_key([], row)}.json"
    winners: dict[str, str] = json.loads(path.read_text()) if path.exists() else {}
    races: dict[str, Race] = {}
    for number in range(1, rounds + 1):
        note(f"{row.title}: round {number} of {rounds}")
        cases = {
            f"{case['name']} {case['precision']}": case
            for selection in row.selections
            for case in emend.kernels(selection.split())
        }
        for key, case in cases.items():
            races.setdefault(key, Race()).ours.append(case)
        if not row.has_peer:
            continue
        job = jobs.Job("pytorch_kernels", "", [], settings={"cases": cases, "winners": winners})
        for key, (seconds, method) in jobs.ask(job).items():
            races[key].theirs.append(seconds)
            races[key].method = winners[key] = method
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(winners))
    return list(races.values())
