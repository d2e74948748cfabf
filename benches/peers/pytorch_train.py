"""Times training in PyTorch, with each sentence as its own target and no dropout."""

import itertools
import os
import random
import threading
import time
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from transformers import BartForConditionalGeneration
from transformers.utils.logging import disable_progress_bar

from peers import job as jobs
from peers.job import EOS, PAD, Job, Measurement

Batch = list[list[int]]


def length_sorted_batches(sentences: list[list[int]]) -> list[Batch]:
    batches: list[Batch] = [[]]
    for sentence in sorted(sentences, key=len):
        if batches[-1] and sum(map(len, batches[-1])) + len(sentence) > jobs.BATCH_TOKENS:
            batches.append([])
        batches[-1].append(sentence)
    # The last batch is short, and holds the outliers that would need the most padding.
    batches = batches[:-1] or batches
    random.Random(1).shuffle(batches)
    return batches


class Trainer:
    def __init__(self, folder: str, precision: str, lora: bool) -> None:
        self.bf16 = precision == "bf16"
        # Frozen weights are held in bf16, which spares a cast per step. The rest stay in f32.
        base = BartForConditionalGeneration.from_pretrained(
            folder,
            dtype=torch.bfloat16 if self.bf16 and lora else torch.float32,
            dropout=0.0,
            attention_dropout=0.0,
            activation_dropout=0.0,
        )
        targets = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
        adapter = LoraConfig(r=jobs.LORA_RANK, lora_alpha=jobs.LORA_ALPHA, target_modules=targets)
        self.model: Any = (get_peft_model(base, adapter) if lora else base).train()
        self.parameters = [p for p in self.model.parameters() if p.requires_grad]
        self.optimizer = torch.optim.AdamW(self.parameters, jobs.LEARNING_RATE, fused=True)

    def step(self, batch: Batch) -> None:
        width = max(map(len, batch))
        ids = torch.tensor([row + [PAD] * (width - len(row)) for row in batch])
        shifted = torch.cat([torch.full((len(batch), 1), EOS), ids[:, :-1]], dim=1)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            logits = self.model(
                input_ids=ids, attention_mask=ids != PAD, decoder_input_ids=shifted, use_cache=False
            ).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), ids.flatten(), ignore_index=PAD, label_smoothing=0.1
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def measure(job: Job) -> Measurement:
    disable_progress_bar()
    torch.set_num_threads(jobs.THREADS)
    trainer = Trainer(job.model, job.settings["precision"], job.settings["lora"])
    tokenizer = Tokenizer.from_file(f"{job.model}/tokenizer.json")
    batches = length_sorted_batches([tokenizer.encode(text).ids for text in job.sentences])
    steps: list[tuple[int, float]] = []

    def train() -> None:
        for batch in itertools.islice(itertools.cycle(batches), jobs.TRAINING_STEPS):
            start = time.perf_counter()
            trainer.step(batch)
            steps.append((sum(map(len, batch)), time.perf_counter() - start))

    def give_up() -> None:
        unfinished = Measurement(sum(map(len, batches[0])), time_limit, finished=False)
        jobs.reply(jobs.training_rate(steps) if steps else unfinished)
        os._exit(0)

    # Where bf16 is emulated, one step can take minutes and cannot be interrupted.
    time_limit = job.settings["time limit"]
    timer = threading.Timer(time_limit, give_up)
    timer.start()
    try:
        train()
    finally:
        timer.cancel()
        timer.join()
    return jobs.training_rate(steps)


if __name__ == "__main__":
    jobs.reply(measure(jobs.receive()))
