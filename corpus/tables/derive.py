"""Writes derived/ from the English Web Treebank and the lists of irregular words.

Usage: python3 derive.py en_ewt-ud-train.conllu
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
WORD = re.compile(r"[a-z]+(-[a-z]+)*|'[a-z]*|n't|[,.;:?!\"()]")
CLOSED_TAGS = {"CC", "DT", "IN", "MD", "PRP", "PRP$", "PUNCT", "SC", "WDT", "WP", "WRB"}
OPEN_TAGS = {"JJ", "NN", "NNS", "RB", "VB", "VBD", "VBG", "VBN", "VBP", "VBZ"}
RENAMED = {"NNPS": "NNP", "ADD": "NNP", "FW": "NNP"}
Lexicon = defaultdict[str, Counter[str]]


class Token(NamedTuple):
    word: str
    lemma: str
    tag: str
    typo: bool


def read_treebank(path: Path) -> Iterator[list[Token]]:
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        tokens = []
        for line in block.splitlines():
            fields = line.split("\t")
            if fields[0].isdigit():
                word, lemma, upos, xpos, features = fields[1:6]
                tag = RENAMED.get(xpos, xpos)
                if upos in ("PUNCT", "SYM") or not tag[0].isalpha():
                    tag = "PUNCT"
                elif (upos, xpos) == ("SCONJ", "IN"):
                    tag = "SC"
                typo = "Typo" in features or "Abbr" in features or upos == "X"
                word = word.lower().replace("’", "'")
                tokens.append(Token(word, lemma.lower(), tag, typo))
        yield tokens


def read_irregular(name: str) -> dict[str, list[str]]:
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()[1:]
    entries = [entry.split() for line in lines for entry in line.split(";")]
    return {entry[0]: entry[1:] for entry in entries}


def with_s(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search("(s|x|z|ch|sh|^go|^do|ergo)$", word) else "s")


def conjugate(base: str, attested: Lexicon) -> list[str]:
    """The -s, -ed and -ing forms; the treebank decides where a consonant doubles."""
    doubled = base + base[-1]
    doubles = re.fullmatch("(qu|[^aeiou])*[aeiou][^aeiouwxy]", base) or any(
        doubled + ending in attested and base + ending not in attested for ending in ("ed", "ing")
    )
    stem = doubled if doubles else base
    past = re.sub("(?<=[^aeiou])y$", "i", stem).removesuffix("e") + "ed"
    gerund = re.sub("(?<=[^eoy])e$", "", re.sub("ie$", "y", stem)) + "ing"
    return ["has" if base == "have" else with_s(base), past, gerund]


def write(name: str, rows: Iterable[Iterable[str]]) -> None:
    text = "".join(" ".join(row) + "\n" for row in sorted(map(list, rows)))
    (HERE / "derived" / name).write_text(text, encoding="utf-8")


def write_counts(name: str, table: Lexicon) -> None:
    write(
        name,
        ([key, *(f"{k} {n}" for k, n in row.most_common())] for key, row in table.items()),
    )


def main() -> None:
    sentences = list(read_treebank(Path(sys.argv[1])))
    tokens = [t for s in sentences for t in s if not t.typo and WORD.fullmatch(t.word)]
    frequency = Counter((t.word, t.tag) for t in tokens)

    def state(token: Token) -> str:
        """Frequent function words get a state of their own: "has" predicts more than VBZ."""
        special = token.tag in CLOSED_TAGS or token.lemma in ("be", "have", "do", "not")
        if special and frequency[token.word, token.tag] >= 120:
            return f"{token.tag}/{token.word}"
        return token.tag

    transitions: Lexicon = defaultdict(Counter)
    for sentence in sentences:
        for before, after in pairwise(["EDGE", *map(state, sentence), "EDGE"]):
            transitions[before][after] += 1

    lexicon: Lexicon = defaultdict(Counter)
    for token in tokens:
        if token.tag != "NNP":
            lexicon[token.word][token.tag] += 1
    for token in tokens:
        if token.tag == "NNP" and token.word in lexicon:
            lexicon[token.word]["NNP"] += 1

    suffixes: Lexicon = defaultdict(Counter)
    for (word, tag), count in frequency.items():
        if count <= 3 and tag in OPEN_TAGS and len(word) > 4:
            for length in range(4):
                suffixes["-" + word[len(word) - length :]][tag] += 1

    def lemmas(tags: tuple[str, ...]) -> set[str]:
        found = {t.lemma for t in tokens if t.tag in tags}
        return {lemma for lemma in found if re.fullmatch("[a-z]{3,}", lemma)}

    irregular = read_irregular("irregular-verbs.txt")
    verbs = []
    for base in lemmas(("VB", "VBD", "VBG", "VBN", "VBP", "VBZ")) | set(irregular):
        third, past, gerund = conjugate(base, lexicon)
        verbs.append([base, third, *irregular.get(base, [past, past]), gerund])
    plurals = read_irregular("irregular-nouns.txt")
    nouns = [
        [noun, *plurals.get(noun, [with_s(noun)])]
        for noun in lemmas(("NN", "NNS")) | set(plurals)
        if noun in plurals or not re.search("([^su]s|people|data|media|man)$", noun)
    ]

    write_counts("transitions.txt", transitions)
    write_counts("lexicon.txt", lexicon)
    common = {suffix: row for suffix, row in suffixes.items() if row.total() >= 8}
    write_counts("suffixes.txt", defaultdict(Counter, common))
    write("verbs.txt", verbs)
    write("nouns.txt", nouns)


if __name__ == "__main__":
    main()
