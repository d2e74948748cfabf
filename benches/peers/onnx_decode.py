"""Times ONNX Runtime on one job: greedy decoding, one sentence at a time."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from peers.job import BOS, EOS, Job, Measurement, output_limit, receive, reply


def load_session(path: str, threads: int, spin_between_runs: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", str(int(not spin_between_runs)))
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def token_inputs(tokens: list[int], start: int) -> dict[str, Any]:
    return {"tokens": np.array([tokens]), "positions": np.arange(start, start + len(tokens))[None]}


class Corrector:
    def __init__(self, job: Job) -> None:
        threads, spin = job.settings["threads"], job.settings["spin"]
        self.tokenizer = Tokenizer.from_file(f"{job.model}/tokenizer.json")
        # The encoder's idle threads must not compete with the decoder's.
        self.encoder = load_session(f"{job.model}/encoder.onnx", threads, spin_between_runs=False)
        self.step = load_session(f"{job.model}/step.onnx", threads, spin_between_runs=spin)
        config = json.loads(Path(job.model, "config.json").read_text(encoding="utf-8"))
        self.positions = config["max_position_embeddings"]

        inputs = self.step.get_inputs()
        self.source_names = [i.name for i in inputs if i.name.startswith("source.")]
        self.empty_cache = {
            i.name: np.zeros((1, i.shape[1], 0, i.shape[3]), np.float32)
            for i in inputs
            if i.name.startswith("past.")
        }

    def correct(self, sentence: str) -> str:
        source = self.tokenizer.encode(sentence).ids
        encoded = self.encoder.run(None, token_inputs(source, 0))
        inputs = dict(zip(self.source_names, encoded, strict=True)) | self.empty_cache
        tokens, cached = [EOS, BOS], 0
        while len(tokens) < min(output_limit(len(source)), self.positions):
            *cache, best = self.step.run(None, inputs | token_inputs(tokens[cached:], cached))
            if best.item() == EOS:
                break
            inputs.update(zip(self.empty_cache, cache, strict=True))
            cached = len(tokens)
            tokens.append(best.item())
        return str(self.tokenizer.decode(tokens))


def measure(job: Job) -> Measurement:
    corrector = Corrector(job)
    corrector.correct("This warms up.")
    start = time.perf_counter()
    outputs = [corrector.correct(sentence) for sentence in job.sentences]
    return Measurement(len(outputs), time.perf_counter() - start, outputs)


if __name__ == "__main__":
    reply(measure(receive()))
