"""Timing, and one row of a benchmark."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

from lomt_jax.runs.console import messages


@dataclass(frozen=True)
class Row:
    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    notes: str = ""

    @property
    def speed_up(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "speed_up": self.speed_up}

    def cells(self) -> list[str]:
        ratio = "" if self.speed_up is None else f"{self.speed_up:.1f}×"
        return [self.case, duration(self.seconds), self.peer, duration(self.peer_seconds), ratio, self.notes]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - began, result


def warm(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The median, after a first call that compiles."""
    _, result = once(work)
    return in_turns(work, rounds=repeats)[0], result


def in_turns(*works: Callable[[], Any], rounds: int = 3) -> list[float]:
    """The median of each, taken in turns, so that a busy spell of the machine slows them alike."""
    return np.median([[once(work)[0] for work in works] for _ in range(rounds)], 0).tolist()


def installed(peer: str) -> bool:
    if find_spec(peer) is None:
        messages.print(f"{peer} is not installed, so it is left out; the bench dependency group has it")
    return find_spec(peer) is not None
