"""Products, attention and cross-entropy in PyTorch: rivals of `emend bench kernels`."""

from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpu_check.rivals import (
    COMPOSITION_GOAL,
    CUBLASLT_GOAL,
    DTYPES,
    FUSED_ATTENTION_GOAL,
    Builder,
    Inputs,
    Rival,
    Tensor,
)
from gpu_check.stopwatch import Work

LABEL_SMOOTHING = 0.1


def matmul(inputs: Inputs, rows: int, outputs: int, depth: int, given: str) -> list[Rival]:
    x = inputs.random(rows, depth, dtype=DTYPES[given])
    # cuBLAS's fast kernels need aligned rows, so a careful user pads the vocabulary.
    weights = inputs.random(outputs + -outputs % 64, depth)

    def product(library: str) -> Tensor:
        if inputs.device == "cuda":
            torch.backends.cuda.preferred_blas_library(library)
        return torch.mm(x.bfloat16(), weights.T)

    libraries = {"cuBLASLt": "cublaslt", "cuBLAS": "cublas"}
    return [Rival(CUBLASLT_GOAL, {name: partial(product, key) for name, key in libraries.items()})]


def attention(
    inputs: Inputs, sentences: int, length: int, heads: int, head_width: int, causal: bool
) -> list[Rival]:
    fused, composed = Rival(FUSED_ATTENTION_GOAL, {}), Rival(COMPOSITION_GOAL, {})
    # On a GPU, flash attention does not take f32.
    for name in DTYPES if inputs.device == "cpu" else ["bf16"]:
        # As the projections leave them, with a token's heads side by side.
        shape = sentences, length, heads, head_width
        learning = [inputs.learning(*shape, dtype=DTYPES[name]) for _ in range(3)]
        both = attention_methods(inputs, learning, causal)
        for rival, methods in zip((fused, composed), both, strict=True):
            rival.methods.update({f"{method}, {name}": work for method, work in methods.items()})
    return [fused, composed]


def attention_methods(
    inputs: Inputs, learning: list[Tensor], causal: bool
) -> tuple[dict[str, Work], dict[str, Work]]:
    """The fused ones, and the composed one."""
    sentences, length, heads, head_width = learning[0].shape
    mask = torch.full((length, length), -torch.inf, dtype=learning[0].dtype, device=inputs.device)
    mask = mask.triu(1)

    def fused(backend: SDPBackend) -> Tensor:
        by_head = [x.transpose(1, 2) for x in learning]
        with sdpa_kernel(backend):
            out = functional.scaled_dot_product_attention(*by_head, is_causal=causal)
        return out.transpose(1, 2)

    def composed() -> Tensor:
        queries, keys, values = (x.transpose(1, 2).flatten(0, 1) for x in learning)
        # With beta at zero the mask is ignored.
        scores = torch.baddbmm(mask, queries, keys.mT, beta=int(causal), alpha=head_width**-0.5)
        out = torch.bmm(scores.softmax(-1), values)
        return out.unflatten(0, (sentences, heads)).transpose(1, 2).contiguous()

    backends = {"flash": SDPBackend.FLASH_ATTENTION}
    if inputs.device == "cuda":
        backends["efficient"] = SDPBackend.EFFICIENT_ATTENTION
        backends["cuDNN"] = SDPBackend.CUDNN_ATTENTION
    fused_methods = {
        f"scaled_dot_product_attention ({name})": inputs.passes(partial(fused, backend), learning)
        for name, backend in backends.items()
    }
    return fused_methods, {"bmm, softmax, bmm": inputs.passes(composed, learning)}


def smoothed_loss(logits: Tensor, targets: Tensor, with_gradient: bool) -> tuple[Tensor, Tensor]:
    """The gradient overwrites the log-probabilities, which spares most of autograd's passes."""
    values, targets = logits.detach().log_softmax(-1), targets[:, None]
    gold, share = values.gather(1, targets), LABEL_SMOOTHING / values.shape[1]
    loss = (LABEL_SMOOTHING - 1) * gold.sum() - share * values.sum()
    if with_gradient:
        values.exp_().sub_(share).scatter_(1, targets, gold.exp() - (share + 1 - LABEL_SMOOTHING))
    return loss, values


def cross_entropy(inputs: Inputs, rows: int, vocabulary: int) -> list[Rival]:
    targets = inputs.ids(vocabulary, rows)
    built_in = partial(functional.cross_entropy, label_smoothing=LABEL_SMOOTHING, reduction="sum")
    methods: dict[str, Work] = {}
    for name, dtype in DTYPES.items():
        logits = inputs.learning(rows, vocabulary, dtype=dtype)
        loss = partial(built_in, logits, targets)
        methods[f"cross_entropy, {name}"] = inputs.passes(loss, [logits])
        methods[f"log_softmax, {name}"] = partial(smoothed_loss, logits, targets, inputs.backward)
    return [Rival(COMPOSITION_GOAL, methods)]


RIVALS: dict[str, Builder] = {
    "matmul": partial(matmul, given="f32"),
    "matmul_alone": partial(matmul, given="bf16"),
    "attention": partial(attention, causal=False),
    "attention_causal": partial(attention, causal=True),
    "cross_entropy": cross_entropy,
}
