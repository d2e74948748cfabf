"""Times BART's encoder, or a BERT classifier, in PyTorch, in bf16, on length-sorted batches.

That is less than emend does: tokenising, padding, a parser's heads and tree decoding are not timed.
"""

import time

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, BartForConditionalGeneration
from transformers.utils.logging import disable_progress_bar

from peers.job import THREADS, Job, Measurement, receive, reply


def measure(job: Job) -> Measurement:
    disable_progress_bar()
    torch.set_num_threads(THREADS)
    if job.settings["classifier"]:
        encoder = AutoModelForSequenceClassification.from_pretrained(
            job.model, dtype=torch.bfloat16
        )
    else:
        model = BartForConditionalGeneration.from_pretrained(job.model, dtype=torch.bfloat16)
        encoder = model.get_encoder()
    pad = encoder.eval().config.pad_token_id
    tokenizer = Tokenizer.from_file(f"{job.model}/tokenizer.json")
    rows = sorted((torch.tensor(tokenizer.encode(text).ids) for text in job.sentences), key=len)
    size = job.settings["batch"]
    batches = [
        torch.nn.utils.rnn.pad_sequence(rows[at : at + size], batch_first=True, padding_value=pad)
        for at in range(0, len(rows), size)
    ]

    with torch.inference_mode():
        encoder(input_ids=batches[0])  # Warms up.
        start = time.perf_counter()
        for ids in batches:
            encoder(input_ids=ids, attention_mask=ids != pad)
        return Measurement(len(rows), time.perf_counter() - start)


if __name__ == "__main__":
    reply(measure(receive()))
