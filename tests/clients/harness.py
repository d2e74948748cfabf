"""Starts `emend serve` with the tiny models, on a free port of the loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FIXTURES = Path(__file__).parent.parent / "fixtures"


@contextmanager
def serving(key: str | None = None) -> Iterator[str]:
    """Gives the server's host and port. The script's argument is the executable."""
    environment = {name: value for name, value in os.environ.items() if name != "EMEND_API_KEY"}
    if key:
        environment["EMEND_API_KEY"] = key
    with tempfile.TemporaryDirectory() as parser:
        for part in ["tiny-bart", "tiny-parser"]:
            shutil.copytree(FIXTURES / part, parser, dirs_exist_ok=True)
        command = [sys.argv[1], "serve", "--port", "0", "--device", "cpu", "--threads", "1"]
        command += ["--model", str(FIXTURES / "tiny-bart"), "--parser", parser]
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stderr
                note = server.stderr.readline()
                assert note.startswith("note: listening on http://127.0.0.1:"), note
                yield note.strip().split("//")[1]
            finally:
                server.terminate()
    assert server.returncode == 0
