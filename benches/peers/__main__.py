"""Times emend against its peers on the same weights, sentences and two threads."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from peers import job as jobs
from peers import prepare, report
from peers.emend import REPOSITORY, Emend, build
from peers.job import Job, Measurement
from peers.prepare import note
from peers.rows import Row, all_rows

MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def absolute_path(text: str) -> Path:
    return Path(text).resolve()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def row_choice(text: str) -> tuple[str, int | None]:
    name, _, count = text.partition("=")
    return name, positive(count) if count else None


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser("benches/run", description=__doc__)
    add = parser.add_argument
    add("--model", type=absolute_path, required=True, help="a folder from `emend export`")
    add("--parser", type=absolute_path, help="one on the same encoder (default: the built-in one)")
    add("--input", type=Path, required=True, help="one sentence per line")
    add(
        "--rows",
        type=row_choice,
        nargs="+",
        metavar="ROW[=SENTENCES]",
        help="any of greedy, beam, single, train and parse (default: all)",
    )
    add("--rounds", type=positive, default=3, help="turns that each side takes (default: 3)")
    add("--train-seconds", type=positive, default=60, help="PyTorch's limit a turn (default: 60)")
    add("--only", choices=["convert", "tune"], help="fill the cache up to this point, then stop")
    add("--cache", type=Path, default=REPOSITORY / "target/peers", help="default: target/peers")
    add("--emend", type=absolute_path, help="the emend executable (default: build it)")
    arguments = parser.parse_args()

    known = all_rows(arguments.train_seconds)
    rows = []
    for name, count in arguments.rows or [(name, None) for name in known]:
        if name not in known:
            parser.error(f"no row is named {name}; choose from {', '.join(known)}")
        rows.append(replace(known[name], sentences=count or known[name].sentences))
    return arguments, rows


def read_sentences(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        sys.exit(f"{path}: not UTF-8 at byte {error.start}")
    sentences = [" ".join(line.split()) for line in lines if line.strip()]
    if not sentences:
        sys.exit(f"{path}: no sentences")
    return sentences


def spread_sample(sentences: list[str], count: int) -> list[str]:
    """Evenly spaced, since a corpus's neighbouring sentences are alike."""
    count = min(count, len(sentences))
    return [sentences[i * len(sentences) // count] for i in range(count)]


def peer_jobs(
    row: Row, sentences: list[str], converted: Path, arguments: argparse.Namespace
) -> list[Job]:
    """The row's work for each of its peers, converted and tuned."""
    model, work = arguments.model, []
    for peer in row.peers:
        folder = prepare.convert(peer.converter, model, converted) if peer.converter else model
        if arguments.only == "convert":
            continue
        note(f"{row.title}: choosing settings for {peer.name}")
        job = Job(peer.module, str(folder), spread_sample(sentences, row.sentences), row.beam)
        sample = replace(job, sentences=spread_sample(sentences, row.tuning_sentences))
        settings = prepare.tune(sample, peer.choices, model, arguments.cache)
        work.append(replace(job, settings=settings))
    return work


def compare(row: Row, emend: Emend, work: list[Job], rounds: int) -> list[report.Comparison]:
    """The sides take turns, so that a machine's drift falls on both."""
    sentences = work[0].sentences
    ours: list[Measurement] = []
    comparisons = [
        report.Comparison(row.title, peer.name, job, ours, theirs=[])
        for peer, job in zip(row.peers, work, strict=True)
    ]
    for number in range(1, rounds + 1):
        note(f"{row.title}: round {number} of {rounds}")
        ours.append(row.ours(emend, sentences))
        for comparison in comparisons:
            comparison.theirs.append(jobs.run(comparison.job))
    return comparisons


def main() -> None:
    arguments, rows = parse_arguments()
    sentences = read_sentences(arguments.input)
    key = prepare.cache_key([arguments.model / file for file in MODEL_FILES])
    work = [peer_jobs(row, sentences, arguments.cache / f"model-{key}", arguments) for row in rows]
    if arguments.only:
        return

    emend = Emend(arguments.emend or build(), arguments.model, str(arguments.parser or "default"))
    print(report.heading(emend.version(), arguments.rounds), flush=True)
    for row, row_work in zip(rows, work, strict=True):
        for comparison in compare(row, emend, row_work, arguments.rounds):
            print(report.table_line(comparison.cells()), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
