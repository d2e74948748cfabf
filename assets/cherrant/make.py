"""Rebuilds the tables. Needs pypinyin, and OpenCC's `opencc_dict` on the path.

Usage: python3 make.py FOLDER, where FOLDER holds OpenCC's TSCharacters.ocd2 and TSPhrases.ocd2
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from pypinyin import Style, pinyin

HERE = Path(__file__).parent
HAN = range(0x4E00, 0xA000)  # ChERRANT compares the sounds of this block only.


def is_in_use(character: str) -> bool:
    """Whether the standard set of either script has it."""
    return any(character.encode(standard, errors="ignore") for standard in ["gb2312", "big5"])


def is_everyday(character: str) -> bool:
    """Whether it is among the 3,755 characters of GB 2312's first level."""
    return b"\xb0" <= character.encode("gb2312", errors="ignore") < b"\xd8"


def pinyin_lines() -> Iterator[str]:
    columns: defaultdict[str, list[str]] = defaultdict(lambda: ["", "", ""])
    for character in filter(is_in_use, map(chr, HAN)):
        for readings in pinyin(character, style=Style.NORMAL, heteronym=True, errors="ignore"):
            usual, *others = readings
            columns[usual][0 if is_everyday(character) else 1] += character
            for syllable in others:
                columns[syllable][2] += character
    for syllable, characters in columns.items():
        yield "\t".join([syllable, *characters]).rstrip()


def simplified_lines(folder: Path) -> Iterator[str]:
    for name in ["TSCharacters.ocd2", "TSPhrases.ocd2"]:
        with NamedTemporaryFile("r", encoding="utf-8") as text:
            files = ["-i", str(folder / name), "-o", text.name]
            subprocess.run(["opencc_dict", "-f", "ocd2", "-t", "text", *files], check=True)
            yield from ("\t".join(line.split()[:2]) for line in text)


def write(name: str, lines: Iterable[str]) -> None:
    (HERE / name).write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")


if __name__ == "__main__":
    write("pinyin.txt", pinyin_lines())
    write("simplified.txt", simplified_lines(Path(sys.argv[1])))
