"""Prints the licences of the crates that are compiled into the executable, each text once."""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 79


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def main() -> None:
    tree = cargo("tree", "--package=emend", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = cargo("metadata", "--format-version=1", "--filter-platform=host-tuple")
    users: dict[str, dict[str, None]] = {}
    for package in json.loads(metadata)["packages"]:
        name = f"{package['name']} v{package['version']}"
        if name not in linked or package["source"] is None:
            continue
        folder = Path(package["manifest_path"]).parent
        files = [path for path in folder.rglob("*") if LICENCE_FILE.match(path.name)]
        files = sorted(path for path in files if path.is_file() and path.suffix != ".rs")
        if not files and not package["license"]:
            raise SystemExit(f"error: {name} states no licence")
        credit = ", ".join(package["authors"]) or package["repository"]
        print(f"{name}: {package['license'] or 'see below'}; {credit}")
        for path in files:
            users.setdefault(path.read_text(errors="replace").strip(), {})[name] = None
    for text, names in users.items():
        print(f"\n{RULE}\n{', '.join(names)}\n{RULE}\n\n{text}")


if __name__ == "__main__":
    main()
