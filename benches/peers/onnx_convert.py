"""Converts a Hugging Face BART folder to two int8 ONNX graphs: MODEL OUT.

`encoder.onnx` gives every decoder layer's cross-attention keys and values. `step.onnx` takes
those, new tokens and the key/value cache, and gives the next token and the longer cache.

The graphs are written directly with ONNX Runtime's fused attention, GELU and residual layer
norm, so the peer does not depend on an optimiser recognising an exporter's patterns.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file

from peers import machine

FUSED = "com.microsoft"
EPSILON = 1e-5
POSITION_OFFSET = 2


class Graph:
    """Builds one side of BART for a single sentence. A value is the name of a graph edge."""

    def __init__(self, side: str, config: dict[str, Any], weights: dict[str, Any]) -> None:
        self.side, self.config, self.weights = side, config, weights
        self.heads = config[f"{side}_attention_heads"]
        self.layers = [f"model.{side}.layers.{i}" for i in range(config[f"{side}_layers"])]
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int, shape: list[int | str]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, value: str, kind: int = TensorProto.FLOAT) -> None:
        self.outputs.append(helper.make_tensor_value_info(value, kind, None))

    def constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def multi_op(self, kind: str, inputs: list[str], count: int, **attributes: Any) -> list[str]:
        name = f"{kind}{len(self.nodes)}"
        outputs = [f"{name}.{i}" for i in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return outputs

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.multi_op(kind, list(inputs), 1, **attributes)[0]

    def affine(self, x: str, weight: Any, bias: Any) -> str:
        return self.op("Add", self.op("MatMul", x, self.constant(weight.T)), self.constant(bias))

    def linear(self, x: str, *names: str) -> str:
        """The named layers side by side, as one product."""
        weight = np.concatenate([self.weights[f"{name}.weight"] for name in names])
        bias = np.concatenate([self.weights[f"{name}.bias"] for name in names])
        return self.affine(x, weight, bias)

    def projections(self, x: str, attention: str, which: str) -> list[str]:
        joined = self.linear(x, *(f"{attention}.{letter}_proj" for letter in which))
        return self.multi_op("Split", [joined], len(which), axis=-1)

    def add_norm(self, x: str, residual: str, name: str) -> str:
        gain, bias = (self.constant(self.weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self.op(
            "SkipLayerNormalization", x, residual, gain, bias, epsilon=EPSILON, domain=FUSED
        )

    def embed(self) -> str:
        scale = self.config["d_model"] ** 0.5 if self.config.get("scale_embedding") else 1.0
        tables = {
            "tokens": self.weights["model.shared.weight"] * scale,
            "positions": self.weights[f"model.{self.side}.embed_positions.weight"][
                POSITION_OFFSET:
            ],
        }
        tokens, positions = (
            self.op("Gather", self.constant(table), self.input(name, TensorProto.INT64, [1, "new"]))
            for name, table in tables.items()
        )
        return self.add_norm(tokens, positions, f"model.{self.side}.layernorm_embedding")

    def attend(self, x: str, name: str, qkv: list[str], past: list[str]) -> str:
        """With a `past`, attention is causal and the longer cache becomes an output."""
        unused_bias_and_masks = ["", "", ""] if past else []
        mixed, *present = self.multi_op(
            "MultiHeadAttention",
            qkv + unused_bias_and_masks + past,
            1 + len(past),
            num_heads=self.heads,
            unidirectional=int(bool(past)),
            domain=FUSED,
        )
        for value in present:
            self.output(value)
        return self.add_norm(self.linear(mixed, f"{name}.out_proj"), x, f"{name}_layer_norm")

    def feed_forward(self, x: str, layer: str) -> str:
        hidden = self.op("Gelu", self.linear(x, f"{layer}.fc1"), domain=FUSED)
        return self.add_norm(self.linear(hidden, f"{layer}.fc2"), x, f"{layer}.final_layer_norm")

    def save_int8(self, path: Path) -> None:
        graph = helper.make_graph(self.nodes, self.side, self.inputs, self.outputs, self.constants)
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        quantize_dynamic(
            helper.make_model(graph, opset_imports=operator_sets, ir_version=8),
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            weight_type=QuantType.QInt8,
            # Without VNNI, full-range weights saturate AVX2's 16-bit sums.
            reduce_range=machine.HAS_AVX2 and not machine.HAS_VNNI,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )


def encoder(config: dict[str, Any], weights: dict[str, Any]) -> Graph:
    graph = Graph("encoder", config, weights)
    x = graph.embed()
    for layer in graph.layers:
        name = f"{layer}.self_attn"
        x = graph.attend(x, name, graph.projections(x, name, "qkv"), past=[])
        x = graph.feed_forward(x, layer)

    heads = config["decoder_attention_heads"]
    by_head = graph.constant([1, -1, heads, config["d_model"] // heads])
    for i in range(config["decoder_layers"]):
        for value in graph.projections(x, f"model.decoder.layers.{i}.encoder_attn", "kv"):
            graph.output(
                graph.op("Transpose", graph.op("Reshape", value, by_head), perm=[0, 2, 1, 3])
            )
    return graph


def decoder_step(config: dict[str, Any], weights: dict[str, Any]) -> Graph:
    graph = Graph("decoder", config, weights)

    def keys_and_values(kind: str, layer: str) -> list[str]:
        shape = [1, graph.heads, kind, config["d_model"] // graph.heads]
        return [graph.input(f"{kind}.{layer}.{part}", TensorProto.FLOAT, shape) for part in "kv"]

    x = graph.embed()
    for layer in graph.layers:
        name = f"{layer}.self_attn"
        x = graph.attend(x, name, graph.projections(x, name, "qkv"), keys_and_values("past", layer))
        name = f"{layer}.encoder_attn"
        query = graph.linear(x, f"{name}.q_proj")
        x = graph.attend(x, name, [query, *keys_and_values("source", layer)], past=[])
        x = graph.feed_forward(x, layer)

    last = graph.op("Gather", x, graph.constant(-1), axis=1)
    embeddings = weights["model.shared.weight"]
    bias = weights.get("final_logits_bias", np.zeros(len(embeddings), np.float32))
    logits = graph.affine(last, embeddings, bias.ravel())
    graph.output(graph.op("ArgMax", logits, axis=-1), TensorProto.INT64)
    return graph


def convert(model: Path, out: Path) -> None:
    config = json.loads((model / "config.json").read_text(encoding="utf-8"))
    if config["activation_function"] != "gelu":
        sys.exit(f"{model}: the activation is {config['activation_function']}, not gelu")
    # A checkpoint saved without its output layer has no `model.` before its names.
    weights = {
        name if name.startswith(("model.", "final_")) else f"model.{name}": weight
        for name, weight in load_file(model / "model.safetensors").items()
    }
    out.mkdir(parents=True, exist_ok=True)
    encoder(config, weights).save_int8(out / "encoder.onnx")
    decoder_step(config, weights).save_int8(out / "step.onnx")
    for file in ("config.json", "tokenizer.json"):
        shutil.copyfile(model / file, out / file)


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
