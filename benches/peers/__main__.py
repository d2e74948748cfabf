"""Times emend against its peers on the same weights, sentences and two threads."""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from peers import kernel_rows, prepare, report
from peers.emend import REPOSITORY, Emend, build
from peers.job import Job, Measurement
from peers.kernel_rows import KERNEL_ROWS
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


def setting(text: str) -> tuple[str, Any]:
    name, value = text.split("=")
    return name, value if name.isupper() else json.loads(value)


def parse_arguments() -> tuple[argparse.Namespace, list[Row], list[str]]:
    """Also the rows that run a model, and the names of those that run kernels."""
    names = [*all_rows(training_seconds=0), *KERNEL_ROWS]
    parser = argparse.ArgumentParser("benches/run", description=__doc__)
    add = parser.add_argument
    add("--model", type=absolute_path, help="a folder from `emend export`")
    add("--parser", type=absolute_path, help="one on the same encoder (default: the built-in one)")
    add("--input", type=Path, help="one sentence per line")
    add(
        "--rows",
        type=row_choice,
        nargs="+",
        metavar="ROW[=SENTENCES]",
        help=f"any of {', '.join(names)} (default: all but classify)",
    )
    add("--without", nargs="+", default=[], metavar="WORD", help="skip peers with these in a name")
    add(
        "--set",
        type=setting,
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="fix a setting of the peers that have it, as in batch=16 or CT2_USE_MKL=0",
    )
    add("--no-search", action="store_true", help="use cached settings, or else the likeliest")
    add("--rounds", type=positive, default=3, help="turns that each side takes (default: 3)")
    add("--train-seconds", type=positive, default=60, help="PyTorch's limit a turn (default: 60)")
    add("--only", choices=["convert", "tune"], help="fill the cache up to this point, then stop")
    add("--cache", type=Path, default=REPOSITORY / "target/peers", help="default: target/peers")
    add("--emend", type=absolute_path, help="the emend executable (default: build it)")
    arguments = parser.parse_args()

    known = all_rows(arguments.train_seconds)
    chosen = dict(arguments.rows or dict.fromkeys(name for name in names if name != "classify"))
    for name in chosen.keys() - names:
        parser.error(f"no row is named {name}; choose from {', '.join(names)}")
    given, rows = {name: [value] for name, value in arguments.set}, []
    for name in filter(known.__contains__, chosen):
        peers = [
            replace(peer, choices={key: given.get(key, own) for key, own in peer.choices.items()})
            for peer in known[name].peers
            if not any(word in peer.name for word in arguments.without)
        ]
        if not peers:
            parser.error(f"--without leaves {name} no peer")
        sentences = chosen[name] or known[name].sentences
        rows.append(replace(known[name], peers=peers, sentences=sentences))
    for name in given.keys() - {key for row in rows for peer in row.peers for key in peer.choices}:
        parser.error(f"no chosen peer has the setting {name}")
    if rows and not (arguments.model and arguments.input):
        parser.error(f"only {', '.join(KERNEL_ROWS)} run without --model and --input")
    return arguments, rows, [name for name in chosen if name in KERNEL_ROWS]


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
        settings = prepare.tune(
            sample, peer.choices, model, arguments.cache, not arguments.no_search
        )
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
        ours.append(row.ours(replace(emend, isa=row.isa), sentences))
        for peer, comparison in zip(row.peers, comparisons, strict=True):
            comparison.theirs.append(peer.run(emend, comparison.job))
    return comparisons


def main() -> None:
    arguments, rows, kernel_names = parse_arguments()
    work = []
    if rows:
        sentences = read_sentences(arguments.input)
        key = prepare.cache_key([arguments.model / file for file in MODEL_FILES])
        converted = arguments.cache / f"model-{key}"
        work = [peer_jobs(row, sentences, converted, arguments) for row in rows]
    if arguments.only == "convert" or (arguments.only and not kernel_names):
        return

    emend = Emend(arguments.emend or build(), arguments.model, str(arguments.parser or "default"))
    if arguments.only:
        for name in kernel_names:
            kernel_rows.compare(KERNEL_ROWS[name], emend, arguments.cache, rounds=1)
        return

    print(report.heading(emend.version(), arguments.rounds), flush=True)
    if rows:
        print(report.table_top(report.COLUMNS))
    for row, row_work in zip(rows, work, strict=True):
        for comparison in compare(row, emend, row_work, arguments.rounds):
            print(report.table_line(comparison.cells()), flush=True)
    if kernel_names:
        print(report.table_top(kernel_rows.COLUMNS))
    for name in kernel_names:
        for race in kernel_rows.compare(
            KERNEL_ROWS[name], emend, arguments.cache, arguments.rounds
        ):
            print(report.table_line(race.cells()), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
