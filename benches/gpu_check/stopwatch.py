"""Times PyTorch as engine/src/bench/timing.rs times emend."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import torch

Work = Callable[[], object]

SAMPLE_SECONDS = 2e-3
MOST_CALLS = 256
SAMPLES = 15
SLOW_SECONDS = 0.02
SLOW_SAMPLES = 3


def spread(seconds: list[float]) -> float:
    """The distance between the quartiles, as a share of the median."""
    low, median, high = (sorted(seconds)[len(seconds) * quarter // 4] for quarter in (1, 2, 3))
    return (high - low) / median


def host_seconds(work: Work, device: str) -> float:
    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    started = now()
    work()
    return now() - started


def replay_seconds(work: Work, samples: int) -> list[float]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    # Everything is queued before the first wait, so the GPU is never idle between two events.
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) / 1e3 for start, end in pairwise(events)]


class Stopwatch:
    def __init__(self, device: str) -> None:
        self.device = device
        if device == "cuda":
            # The default stream cannot be captured, and autograd goes back along the stream that
            # it came by. So all work goes on one stream of our own.
            torch.cuda.set_stream(torch.cuda.Stream())

    def median_seconds(self, work: Work) -> float:
        # Libraries choose their kernels and make workspaces at first, which a capture forbids.
        for _ in range(3):
            work()
        estimate = self.sample(work, calls=1, samples=1)[0]
        calls = min(max(int(SAMPLE_SECONDS / estimate), 1), MOST_CALLS)
        samples = SLOW_SAMPLES if estimate > SLOW_SECONDS else SAMPLES
        return statistics.median(self.sample(work, calls, samples))

    def sample(self, work: Work, calls: int, samples: int) -> list[float]:
        def repeated() -> None:
            for _ in range(calls):
                work()

        if self.device == "cuda":
            totals = replay_seconds(repeated, samples)
        else:
            totals = [host_seconds(repeated, self.device) for _ in range(samples)]
        return [total / calls for total in totals]
