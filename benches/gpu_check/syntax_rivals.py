"""Biaffine losses and the graph convolution in PyTorch: rivals of `emend bench kernels`.

They use emend's shortcuts too: labels are scored only at the chosen heads, and the convolution is
factorised. On both sides the projections are done already.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch.nn import functional

from gpu_check.rivals import COMPOSITION_GOAL, DTYPES, Builder, Inputs, Rival, Tensor


def row_numbers(places: Tensor) -> Tensor:
    """From places in a sentence, with a row for each sentence, to rows of the whole batch."""
    sentences, length = places.shape
    return (places + length * torch.arange(sentences, device=places.device)[:, None]).flatten()


def arc_loss(projected: Tensor, heads: Tensor, gold: Tensor) -> Tensor:
    scores = torch.bmm(projected, heads.mT)
    return functional.cross_entropy(scores.flatten(0, 1), gold, reduction="sum")


def biaffine_arcs(inputs: Inputs, sentences: int, length: int, width: int) -> list[Rival]:
    gold, methods = inputs.ids(length, sentences * length), {}
    for name, dtype in DTYPES.items():
        # cuBLAS's fast kernels need aligned rows, so the width is padded.
        shape = sentences, length, width + -width % 8
        learning = [inputs.learning(*shape, dtype=dtype) for _ in range(2)]
        loss = partial(arc_loss, learning[0], learning[1], gold)
        methods[f"bmm, cross_entropy, {name}"] = inputs.passes(loss, learning)
    return [Rival(COMPOSITION_GOAL, methods)]


def biaffine_labels(
    inputs: Inputs, sentences: int, length: int, width: int, labels: int
) -> list[Rival]:
    rows = sentences * length
    chosen, gold = row_numbers(inputs.ids(length, sentences, length)), inputs.ids(labels, rows)

    def loss(projected: Tensor, heads: Tensor, product: str) -> Tensor:
        extended = functional.pad(heads.index_select(0, chosen), (0, 1), value=1.0)
        if product == "bmm":
            scores = torch.bmm(projected, extended[:, :, None]).squeeze(2)
        else:
            scores = (projected * extended[:, None, :]).sum(2)
        return functional.cross_entropy(scores, gold, reduction="sum")

    methods = {}
    for name, dtype in DTYPES.items():
        projected = inputs.learning(rows, labels, width + 1, dtype=dtype)
        heads = inputs.learning(rows, width, dtype=dtype)
        for product in ("bmm", "multiply and sum"):
            work = inputs.passes(partial(loss, projected, heads, product), [projected, heads])
            methods[f"{product}, cross_entropy, {name}"] = work
    return [Rival(COMPOSITION_GOAL, methods)]


@dataclass(frozen=True)
class Direction:
    """`y_i = Σ_j soft_ij · φ(U_j + T_0) + Σ_edges weight · φ(U_sender + T_label)`"""

    nodes: Tensor
    table: Tensor
    soft: Tensor
    # These have a row for each sentence, and a column for each of its edges.
    senders: Tensor
    receivers: Tensor
    labels: Tensor
    weights: Tensor


class IndexedEdges:
    """Gathers each edge's message, and adds it to its receiver's row."""

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.senders, self.receivers = map(row_numbers, (direction.senders, direction.receivers))

    def add_to(self, out: Tensor) -> Tensor:
        graph = self.direction
        sums = graph.nodes.flatten(0, 1).index_select(0, self.senders)
        sums = sums + graph.table.index_select(0, graph.labels.flatten())
        messages = graph.weights.view(-1, 1) * functional.gelu(sums)
        return out.flatten(0, 1).index_add(0, self.receivers, messages).view_as(out)


class OneHotEdges:
    """Gathers and scatters by products with one-hot matrices, which needs no atomic additions."""

    def __init__(self, direction: Direction) -> None:
        def one_hot(ids: Tensor, count: int) -> Tensor:
            return functional.one_hot(ids, count).to(direction.nodes.dtype)

        self.direction, length = direction, direction.nodes.shape[1]
        self.senders = one_hot(direction.senders, length)
        self.receivers = (direction.weights[:, :, None] * one_hot(direction.receivers, length)).mT
        self.labels = one_hot(direction.labels, len(direction.table))

    def add_to(self, out: Tensor) -> Tensor:
        sums = torch.baddbmm(self.labels @ self.direction.table, self.senders, self.direction.nodes)
        return torch.baddbmm(out, self.receivers, functional.gelu(sums))


Edges = IndexedEdges | OneHotEdges
EDGE_METHODS: dict[str, type[Edges]] = {"index_add": IndexedEdges, "one-hot bmm": OneHotEdges}


def convolve(both: list[Edges]) -> Tensor:
    out = None
    for edges in both:
        graph = edges.direction
        messages = functional.gelu(graph.nodes + graph.table[0])
        out = graph.soft @ messages if out is None else torch.baddbmm(out, graph.soft, messages)
        out = edges.add_to(out)
    return out


def gcn(inputs: Inputs, sentences: int, length: int, width: int, labels: int) -> list[Rival]:
    dependents = torch.arange(length, device=inputs.device).repeat(sentences, 1)
    heads = inputs.ids(length, sentences, length)
    relations = 1 + inputs.ids(labels - 1, sentences, length)
    methods = {}
    for name, dtype in DTYPES.items():
        soft = inputs.random(sentences, length, length, dtype=dtype)
        weights = inputs.random(sentences, length, dtype=dtype)
        nodes = [inputs.learning(sentences, length, width, dtype=dtype) for _ in range(2)]
        tables = [inputs.learning(labels, width, dtype=dtype) for _ in range(2)]
        directions = [
            Direction(nodes[0], tables[0], soft, heads, dependents, relations, weights),
            Direction(nodes[1], tables[1], soft.mT, dependents, heads, relations, weights),
        ]
        for method, kind in EDGE_METHODS.items():
            forward = partial(convolve, [kind(direction) for direction in directions])
            methods[f"bmm, {method}, {name}"] = inputs.passes(forward, nodes + tables)
    return [Rival(COMPOSITION_GOAL, methods)]


RIVALS: dict[str, Builder] = {
    "biaffine_arcs": biaffine_arcs,
    "biaffine_labels": biaffine_labels,
    "gcn": gcn,
}
