"""Times CTranslate2 on one job."""

import sys
import time
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from peers.job import Job, Measurement, output_limit, receive, reply


def load_translator(job: Job) -> Any:
    # Hides what only the converters use: seconds of start-up, and a second OpenMP runtime.
    hidden: Any = None
    sys.modules.update(torch=hidden, transformers=hidden)
    import ctranslate2

    translators, threads = job.settings["translators x threads"]
    return ctranslate2.Translator(
        job.model, compute_type="int8", inter_threads=translators, intra_threads=threads
    )


def measure(job: Job) -> Measurement:
    translator = load_translator(job)
    tokenizer = Tokenizer.from_file(f"{job.model}/tokenizer.json")
    prefix_file = Path(job.model, "prefix.txt")
    prefix = prefix_file.read_text(encoding="utf-8") if prefix_file.exists() else ""
    has_opening = tokenizer.token_to_id("<s>") is not None  # T5 has none.

    def correct(sentences: list[str]) -> list[str]:
        sources = [tokenizer.encode(prefix + sentence).tokens for sentence in sentences]
        results = translator.translate_batch(
            sources,
            target_prefix=[["<s>"]] * len(sources) if has_opening else None,
            beam_size=job.beam,
            max_batch_size=job.settings["batch"],
            max_decoding_length=output_limit(max(map(len, sources))),
        )
        ids = [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]
        return [tokenizer.decode(row) for row in ids]

    # One short batch for each translator to warm up on.
    for pending in [
        translator.translate_batch([["<s>", "</s>"]], max_decoding_length=2, asynchronous=True)
        for _ in range(translator.num_translators)
    ]:
        pending[0].result()

    start = time.perf_counter()
    if job.settings["batch"] == 1:
        outputs = [correct([sentence])[0] for sentence in job.sentences]
    else:
        outputs = correct(job.sentences)
    return Measurement(len(outputs), time.perf_counter() - start, outputs)


if __name__ == "__main__":
    reply(measure(receive()))
