"""Hugging Face folders of BART with seeded random weights."""

import ctypes
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from gpu_check import words
from gpu_check.run import Run
from gpu_check.words import BOS, EOS, PAD


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    layers: int
    vocabulary: int = 50265
    positions: int = 1024


BASE = Shape(width=768, heads=12, layers=6)
SHAPES = {
    "base": BASE,
    "large": Shape(width=1024, heads=16, layers=12),
    # Reaches the same kernels and tiles as BART-base, and trains on a CPU in seconds.
    "shallow": replace(BASE, layers=2),
}
TINY = Shape(width=16, heads=2, layers=1, vocabulary=400, positions=12)


def shape_of(run: Run, name: str) -> Shape:
    return TINY if run.rehearsal else SHAPES[name]


def configuration(shape: Shape) -> dict[str, Any]:
    settings = {
        "model_type": "bart",
        "vocab_size": shape.vocabulary,
        "d_model": shape.width,
        "max_position_embeddings": shape.positions,
        "activation_function": "gelu",
        "bos_token_id": BOS,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
        "decoder_start_token_id": EOS,
        "forced_eos_token_id": None,
    }
    for side in ("encoder", "decoder"):
        settings[f"{side}_layers"] = shape.layers
        settings[f"{side}_attention_heads"] = shape.heads
        settings[f"{side}_ffn_dim"] = 4 * shape.width
    return settings


def random_weights(shape: Shape) -> dict[str, Any]:
    generator, width = torch.Generator().manual_seed(1), shape.width
    weights = {}

    def random(*size: int, deviation: float) -> Any:
        reach = deviation * 3**0.5
        return torch.empty(size).uniform_(-reach, reach, generator=generator)

    def linear(name: str, outputs: int, depth: int, gain: float = 1.0) -> None:
        weights[f"{name}.weight"] = random(outputs, depth, deviation=gain / depth**0.5)
        weights[f"{name}.bias"] = random(outputs, deviation=0.02)

    def norm(name: str) -> None:
        # Gains of either sign keep the tied output layer from just repeating the last token.
        weights[f"{name}.weight"] = random(width, deviation=1).sign()
        weights[f"{name}.bias"] = random(width, deviation=0.02)

    def table(rows: int) -> Any:
        return random(rows, width, deviation=2 / width**0.5)

    weights["model.shared.weight"] = table(shape.vocabulary)
    # No sentence ends early, so every implementation does the same work.
    weights["final_logits_bias"] = torch.zeros(1, shape.vocabulary)
    weights["final_logits_bias"][0, EOS] = -30
    attentions = {"encoder": ["self_attn"], "decoder": ["self_attn", "encoder_attn"]}
    for side, blocks in attentions.items():
        weights[f"model.{side}.embed_positions.weight"] = table(shape.positions + 2)
        norm(f"model.{side}.layernorm_embedding")
        # Branches are weaker than the residual, or all positions would end up alike.
        for layer in (f"model.{side}.layers.{index}" for index in range(shape.layers)):
            for block in blocks:
                for part in ("q", "k", "v"):
                    linear(f"{layer}.{block}.{part}_proj", width, width)
                linear(f"{layer}.{block}.out_proj", width, width, gain=0.5)
                norm(f"{layer}.{block}_layer_norm")
            linear(f"{layer}.fc1", 4 * width, width)
            linear(f"{layer}.fc2", width, 4 * width, gain=0.5)
            norm(f"{layer}.final_layer_norm")
    return weights


def write_safetensors(weights: dict[str, Any], path: Path) -> None:
    """By hand, since PyTorch alone cannot: a header's length, the header, then the values."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, tensor in weights.items():
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in weights.values():
            file.write(ctypes.string_at(tensor.data_ptr(), tensor.nbytes))


def folder_of(run: Run, name: str) -> Path:
    """Made by the first step that asks for it."""
    folder, shape = run.folder / f"bart-{name}", shape_of(run, name)
    if not folder.exists():
        # A step can be stopped at any moment, so the folder gets its name only when it is whole.
        partial = folder.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        (partial / "config.json").write_text(json.dumps(configuration(shape)))
        (partial / "tokenizer.json").write_text(json.dumps(words.tokenizer(shape.vocabulary)))
        write_safetensors(random_weights(shape), partial / "model.safetensors")
        partial.rename(folder)
    return folder


def in_transformers(run: Run, name: str, **settings: Any) -> Any | None:
    """The same model as the peer runs it, or None if transformers cannot be imported."""
    try:
        from transformers import BartForConditionalGeneration
    except ImportError:
        return None
    model = BartForConditionalGeneration.from_pretrained(
        folder_of(run, name), attn_implementation="sdpa", **settings
    )
    return model.to(run.torch_device)
