"""A made-up language in which each word is one token, and its byte-level BPE tokenizer.

The peers are handed token ids and emend is handed text, and both get the same sentences.
"""

import random
from dataclasses import dataclass
from itertools import count, islice, product
from string import ascii_lowercase
from typing import Any

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
BOS, PAD, EOS = 0, 1, 2
FIRST_WORD = len(SPECIAL) + 256
# Byte-level BPE spells a printable byte as itself, and the others from U+0100 up.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = [*map(chr, PRINTABLE), *(chr(256 + index) for index in range(256 - len(PRINTABLE)))]
SPACE = chr(256 + ord(" "))


def all_words(vocabulary: int) -> list[str]:
    """a, b, ..., aa, ab, ...: each is an earlier one with one more letter."""
    spellings = (letters for n in count(1) for letters in product(ascii_lowercase, repeat=n))
    return list(map("".join, islice(spellings, vocabulary - FIRST_WORD)))


def tokenizer(vocabulary: int) -> dict[str, Any]:
    tokens = [SPACE + word for word in all_words(vocabulary)]
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": True,
        "trim_offsets": True,
        "use_regex": True,
    }
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True, **flags}
            for index, token in enumerate(SPECIAL)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(SPECIAL + BYTES + tokens)},
            "merges": [[token[:-1], token[-1]] for token in tokens],
        },
    }


@dataclass(frozen=True)
class Sentences:
    texts: list[str]
    # Framed as <s> ... </s>.
    ids: list[list[int]]


def sentences(vocabulary: int, lengths: list[int], seed: int = 1) -> Sentences:
    """A length counts tokens, the frame's two included."""
    words, generator = all_words(vocabulary), random.Random(seed)
    chosen = [generator.choices(range(len(words)), k=length - 2) for length in lengths]
    return Sentences(
        texts=[" ".join(words[index] for index in row) for row in chosen],
        ids=[[BOS, *(FIRST_WORD + index for index in row), EOS] for row in chosen],
    )
