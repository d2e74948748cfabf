"""Copies a safetensors file with its matrices in int8, to be built into the executable.

Each row is scaled so that its largest value is 127, and `NAME.scales` holds the factors.
"""

import argparse

import numpy as np
from safetensors.numpy import load_file, save_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    arguments = parser.parse_args()

    tensors = load_file(arguments.source)
    for name, tensor in list(tensors.items()):
        if tensor.ndim == 2 and tensor.dtype.kind == "f":
            values = tensor.astype(np.float32)
            scales = np.maximum(np.abs(values).max(axis=1) / 127, np.finfo(np.float32).tiny)
            tensors[name] = np.rint(values / scales[:, None]).astype(np.int8)
            tensors[f"{name}.scales"] = scales
    save_file(tensors, arguments.target)


if __name__ == "__main__":
    main()
