"""Checks emend on a GPU, and times it beside PyTorch. See benches/gpu-check."""
