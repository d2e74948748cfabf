"""What the steps of one run share: the executable, a scratch folder, and where results go."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from traceback import format_exc

from gpu_check.report import Check, Row, append_row

REPOSITORY = Path(__file__).resolve().parents[2]


class CommandError(Exception):
    """The message is the exit status, and then all that the command printed."""


@dataclass(frozen=True)
class Run:
    executable: Path
    folder: Path
    rehearsal: bool

    def to_json(self) -> str:
        return json.dumps([str(self.executable), str(self.folder), self.rehearsal])

    @staticmethod
    def from_json(text: str) -> "Run":
        executable, folder, rehearsal = json.loads(text)
        return Run(Path(executable), Path(folder), rehearsal)

    @property
    def torch_device(self) -> str:
        return "cpu" if self.rehearsal else "cuda"

    @property
    def rows_file(self) -> Path:
        return self.folder / "rows.jsonl"

    def record(self, row: Row) -> None:
        """Written at once, so that it survives if the step is stopped."""
        append_row(self.rows_file, row)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """An error inside is recorded as a failure, and the step goes on."""
        try:
            yield
        except CommandError as error:
            self.record(Check.failed(name, str(error)))
        except Exception as error:
            self.record(Check.failed(name, f"{type(error).__name__}: {error}\n{format_exc()}"))

    def emend_lines(
        self,
        arguments: Sequence[str | Path],
        under: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
    ) -> Iterator[str]:
        """Standard output and error as they come. They also go to the step's log."""
        simulator = [REPOSITORY / "tests/cuda-sim/run"] if self.rehearsal else []
        printed = []
        with subprocess.Popen(
            [*simulator, *under, self.executable, *arguments],
            env={**os.environ, **(variables or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout or []:
                print(line[:200].rstrip())
                printed.append(line)
                yield line.rstrip()
        if process.returncode:
            raise CommandError(f"exit status {process.returncode}\n{''.join(printed)}")

    def emend(
        self,
        arguments: Sequence[str | Path],
        under: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
    ) -> list[str]:
        return list(self.emend_lines(arguments, under, variables))
