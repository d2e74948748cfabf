"""Loads `emend serve` on the loopback, and compares it with `emend correct`. Linux only.

    python benches/server_load.py sentences.txt [--api languagetool] [-- MODEL FLAGS...]

The file has one untokenised sentence a line. The cache is off. Prints JSON, and fails if a target
is missed. The client shares the server's cores, so it sends ready-made bytes on bare sockets.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from peers import machine

# Sentences with no markup and no curly quotes read the same together as apart.
PLAIN_SENTENCE = re.compile(r"[A-Za-z][A-Za-z0-9 ,.;:!?'\"()%-]+")
PARAGRAPH = "\n\n"
DOCUMENT_BYTES = 1_000_000
# Over twice the default queue.
FLOOD = 600

Report = dict[str, Any]


class CommandLine:
    """`/v2/check` types its edits, so its rival is `--format json`, which does too."""

    def __init__(self, args: argparse.Namespace, sentences: list[str]) -> None:
        self.has_types = args.api == "languagetool"
        self.command = [args.emend, "correct", *args.flags]
        self.command += ["--format", "json" if self.has_types else "text"]
        self.sentences = sentences

    def correct(self, sentences: list[str]) -> tuple[list[str], float]:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(PARAGRAPH.join(sentences))
            file.flush()
            started = time.perf_counter()
            out = subprocess.check_output([*self.command, file.name], text=True)
            seconds = time.perf_counter() - started
        return (json.loads(out)["corrected"] if self.has_types else out).split(PARAGRAPH), seconds

    def measure(self) -> tuple[list[str], float]:
        """The answers, and sentences a second with start-up left out."""
        start_up = min(self.correct(self.sentences[:1])[1] for _ in range(2))
        answers, seconds = self.correct(self.sentences)
        return answers, (len(self.sentences) - 1) / (seconds - start_up)


class Load:
    def __init__(
        self, args: argparse.Namespace, port: int, pid: int, cases: dict[str, str]
    ) -> None:
        self.args, self.port, self.pid, self.cases = args, port, pid, cases
        self.requests = {text: self.request(text) for text in cases}
        self.texts = itertools.cycle(cases)

    def request(self, text: str) -> bytes:
        path, body = "/v1/correct", json.dumps({"text": text})
        if self.args.api == "languagetool":
            path, body = "/v2/check", urlencode({"language": "en-US", "text": text})
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        return (head + body).encode()

    def corrected(self, text: str, answer: Any) -> str:
        if self.args.api == "native":
            return str(answer["corrected"])
        parts, done = [], 0
        for match in answer["matches"]:
            parts += [text[done : match["offset"]], match["replacements"][0]["value"]]
            done = match["offset"] + match["length"]
        return "".join(parts) + text[done:]

    async def ask(self, streams: Any, text: str) -> tuple[str, float]:
        """`same`, `different` or a status code, and the seconds that it took."""
        (reader, writer), started = streams, time.perf_counter()
        writer.write(self.requests.get(text) or self.request(text))
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        seconds = time.perf_counter() - started
        if head[9:12] != b"200":
            return head[9:12].decode(), seconds
        expected = PARAGRAPH.join(self.cases[part] for part in text.split(PARAGRAPH))
        is_same = self.corrected(text, json.loads(body)) == expected
        return "same" if is_same else "different", seconds

    async def connect(self) -> Any:
        return await asyncio.open_connection("127.0.0.1", self.port)

    async def ask_once(self, text: str) -> tuple[str, float]:
        streams = await self.connect()
        try:
            return await self.ask(streams, text)
        finally:
            streams[1].close()

    def megabytes(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return round(int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6)

    async def steady(self) -> Report:
        started, own_time = time.perf_counter(), time.process_time()
        results, memory = [], []

        async def client() -> None:
            streams = await self.connect()
            while time.perf_counter() - started < self.args.seconds:
                results.append(await self.ask(streams, next(self.texts)))
            streams[1].close()

        clients = asyncio.gather(*(client() for _ in range(self.args.clients)))
        for _ in range(10):
            await asyncio.sleep(self.args.seconds / 10)
            memory.append(self.megabytes("VmRSS"))
        await clients
        seconds = time.perf_counter() - started
        return {
            "sentences_per_second": round(len(results) / seconds, 1),
            **summary(results),
            "megabytes_after_each_tenth": memory,
            "cores_used_by_the_client": round((time.process_time() - own_time) / seconds, 3),
        }

    async def beside_a_document(self) -> Report:
        sentences, size = [], 0
        while size < DOCUMENT_BYTES:
            sentences.append(next(self.texts))
            size += len(sentences[-1] + PARAGRAPH)
        document = asyncio.create_task(self.ask_once(PARAGRAPH.join(sentences)))
        results, started, pauses = [], time.perf_counter(), random.Random(0)
        while not document.done() and time.perf_counter() - started < self.args.document_seconds:
            # Uneven pauses make the requests land all over the document's batches.
            await asyncio.sleep(pauses.uniform(0.0, 0.6))
            results.append(await self.ask_once(next(self.texts)))
        report = {"document": summary([document.result()]) if document.done() else "abandoned"}
        document.cancel()
        return {**report, **summary(results)}

    async def overload(self) -> Report:
        results = await asyncio.gather(*(self.ask_once(next(self.texts)) for _ in range(FLOOD)))
        return {
            "refused": summary([result for result in results if result[0] == "503"]),
            "admitted": summary([result for result in results if result[0] != "503"]),
            "afterwards": summary([await self.ask_once(next(self.texts)) for _ in range(5)]),
        }

    async def run(self) -> Report:
        return {
            "steady": await self.steady(),
            "beside_a_document": await self.beside_a_document(),
            "overload": await self.overload(),
            "peak_megabytes": self.megabytes("VmHWM"),
        }


def summary(results: list[tuple[str, float]]) -> Report:
    seconds = [seconds for _, seconds in results] or [0.0]
    return {
        "answers": Counter(outcome for outcome, _ in results),
        "median_seconds": round(statistics.median(seconds), 3),
        "longest_seconds": round(max(seconds), 3),
    }


def missed_targets(report: Report) -> list[str]:
    steady, beside, overload = report["steady"], report["beside_a_document"], report["overload"]
    answered = [steady, beside, overload["admitted"], overload["afterwards"]]
    answered += [] if beside["document"] == "abandoned" else [beside["document"]]
    memory, refused = steady["megabytes_after_each_tenth"], overload["refused"]
    targets = {
        "80% of the command line's throughput": report["ratio"] >= 0.8,
        "the same answers, and no errors": all(set(one["answers"]) == {"same"} for one in answered),
        "memory under 1.5 GB": report["peak_megabytes"] < 1500,
        "under 5% more memory in the second half": memory[-1] < 1.05 * memory[4],
        "a sentence within a second beside a document": beside["longest_seconds"] < 1,
        "a 503 within a second": refused["answers"] and refused["longest_seconds"] < 1,
    }
    return [target for target, is_met in targets.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", type=Path)
    parser.add_argument("flags", nargs="*", help="for both `serve` and `correct`")
    parser.add_argument("--emend", default="target/release/emend")
    parser.add_argument("--api", choices=["native", "languagetool"], default="native")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--sentences", type=int, default=1024, help="how many of the file's to use")
    parser.add_argument(
        "--document-seconds", type=float, default=900, help="when to abandon the 1 MB document"
    )
    args = parser.parse_intermixed_args()
    lines = dict.fromkeys(map(str.strip, args.input.read_text(encoding="utf-8-sig").splitlines()))
    sentences = [line for line in lines if PLAIN_SENTENCE.fullmatch(line)][: args.sentences]
    if len(sentences) < 2:
        parser.error(f"{args.input} has fewer than two plain sentences")

    command_line = CommandLine(args, sentences)
    answers, rate_before = command_line.measure()
    cases = dict(zip(sentences, answers, strict=True))
    command = [args.emend, "serve", "--port", "0", "--cache", "0", *args.flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            note = next(line for line in server.stderr if "listening on" in line)
            load = asyncio.run(Load(args, int(note.split(":")[-1]), server.pid, cases).run())
        finally:
            server.terminate()
    # Rates drift, so the command line runs on both sides of the server.
    rates = [rate_before, command_line.measure()[1]]

    report = {
        "machine": machine.DESCRIPTION,
        "api": args.api,
        "sentences": len(sentences),
        "command_line_sentences_per_second": [round(rate, 1) for rate in rates],
        "ratio": round(load["steady"]["sentences_per_second"] / statistics.mean(rates), 3),
        **load,
    }
    report["missed"] = missed_targets(report)
    print(json.dumps(report, indent=2))
    raise SystemExit(bool(report["missed"]))


if __name__ == "__main__":
    main()
