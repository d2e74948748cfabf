"""Counts the sentences that emend and transformers decode alike, with a BART or T5 model in f32.

Run it with the packages in benches/requirements.txt:

    python benches/same_as_transformers.py facebook/bart-large-cnn sentences.txt
    python benches/same_as_transformers.py google/flan-t5-small sentences.txt --prefix "Fix: "

With T5, two kinds of difference are meant: emend puts back the characters that the tokenizer
loses, and takes out an echo of the prefix.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig


def generate(model: Any, tokenizer: Any, prefix: str, sentence: str, beam: int) -> str:
    inputs = tokenizer(prefix + sentence, return_tensors="pt")
    is_bart = model.config.model_type == "bart"
    # A checkpoint's own settings, such as a summary's least length, would fill in those not given.
    model.generation_config = GenerationConfig(
        decoder_start_token_id=model.config.decoder_start_token_id,
        forced_bos_token_id=model.config.bos_token_id if is_bart else None,
        eos_token_id=model.config.eos_token_id,
        pad_token_id=model.config.pad_token_id,
        max_new_tokens=len(tokenizer(sentence).input_ids) * 3 // 2 + 12,  # emend's limit
        num_beams=beam,
        early_stopping=beam > 1,
    )
    ids = model.generate(**inputs)[0]
    return str(tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--prefix", default="")
    parser.add_argument("--emend", default="target/release/emend")
    arguments = parser.parse_args()
    sentences = arguments.sentences.read_text(encoding="utf-8").splitlines()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForSeq2SeqLM.from_pretrained(arguments.model)

    differences = 0
    for beam in (1, 5):
        command = [arguments.emend, "bench", "decode", "--json", "--precision", "f32"]
        command += ["--model", arguments.model, "--beam", str(beam), arguments.sentences]
        command += ["--prefix", arguments.prefix, "--threads", "1"]
        ours = json.loads(subprocess.check_output(command))["outputs"]
        theirs = [generate(model, tokenizer, arguments.prefix, line, beam) for line in sentences]
        unlike = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
        print(f"beam {beam}: {len(ours) - len(unlike)} of {len(ours)} alike", *unlike, sep="\n")
        differences += len(unlike)
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
