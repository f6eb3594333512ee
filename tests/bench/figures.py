"""Samples, how they are taken, and the targets that they are held to."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Samples = list[float]
Size = tuple[int, int]
SMALL: Size = (1280, 800)
LARGE: Size = (1920, 1080)


@dataclass(frozen=True)
class Target:
    """faster: baseline / ours >= bound. more: ours / baseline >= bound.
    within: ours / baseline <= bound. limit: ours <= bound."""

    kind: Literal["faster", "more", "within", "limit"]
    bound: float


@dataclass
class Figure:
    work: str
    ours: Samples
    baseline: str = ""
    theirs: Samples = field(default_factory=list)
    target: Target | None = None
    unit: str = "ms"
    size: Size = SMALL

    @property
    def is_speedup(self) -> bool:
        return self.target.kind == "faster" if self.target else self.unit == "ms"

    @property
    def ratio(self) -> float:
        ours, theirs = median(self.ours), median(self.theirs)
        return theirs / ours if self.is_speedup else ours / theirs

    @property
    def met(self) -> bool | None:
        """Targets hold at the default size; the other is only reported."""
        if not self.target or self.size != SMALL:
            return None
        if self.target.kind == "limit":
            return median(self.ours) <= self.target.bound
        if self.target.kind == "within":
            return self.ratio <= self.target.bound
        return self.ratio >= self.target.bound


def median(samples: Samples) -> float:
    return statistics.median(samples)


def p99(samples: Samples) -> float:
    """By nearest rank, so the largest of fewer than 100."""
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


class Stopwatch:
    ms: float

    def __enter__(self) -> "Stopwatch":
        self.began = time.perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        self.ms = (time.perf_counter() - self.began) * 1000


def timed(action: Callable[[], object]) -> float:
    with Stopwatch() as watch:
        action()
    return watch.ms


def take_turns(*contestants: tuple[int, Callable[[], float]]) -> list[Samples]:
    """Runs each so many times, spread evenly among the others, so that load hits all alike."""
    turns = sorted(
        ((turn + 0.5) / count, who)
        for who, (count, _) in enumerate(contestants)
        for turn in range(count)
    )
    samples: list[Samples] = [[] for _ in contestants]
    for _, who in turns:
        samples[who].append(contestants[who][1]())
    return samples
