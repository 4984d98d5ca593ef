"""What a comparison needs to know of a problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lomt_jax import optim
from lomt_jax.optim.bounds import Region, region_of


class Measures(NamedTuple):
    """The task's own measures of a set of runs. Higher is better, and the first is the main one."""

    by_seed: dict[str, Float[np.ndarray, "seeds"]]
    by_group: Float[np.ndarray, "groups"] | None = None  # the main one, where the problem has groups
    others_by_group: Mapping[str, Float[np.ndarray, "groups"]] = {}  # further ones to test


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    cost: Callable  # as for `optim.minimize`
    bounds: optim.Box
    args: Any = None
    start: Any = None
    start_range: optim.Box | None = None
    evaluations: int = 10_000
    particles: int = 20
    # With `groups`, the leading axis of `args` runs over instances, and each belongs to one
    # independent unit, such as an image. Without, the seeds are the units.
    groups: Int[np.ndarray, "instances"] | None = None
    unit: str = "seeds"
    judge: Callable | None = None  # an exact form of the cost, for the final candidates
    measure: Callable[[Any], Measures] | None = None  # takes candidates with leading axes (seeds, instances)
    # Settings are chosen on its data and measure, or else on the problem's own, and always with other seeds.
    validation: Problem | None = None
    choose_by_measure: bool = False  # instead of by cost
    step_size: float = 1.0  # scales the learning rates that are tried
    # HTML figures, from each method's optimizer and final candidates, best method first.
    illustrate: Callable[[dict[str, tuple[optim.Optimizer, Any]], int], list[str]] | None = None
    description: str = ""
    widths: Any = None  # as for `optim.minimize`
    args_of_seed: Callable[[int], Any] | None = None  # the cost then gets (args, args_of_seed(seed))
    targets: Sequence[float] = ()  # falling costs, for ECDFs and running times; the last counts as solved
    double_precision: bool = False
    suite: str = ""  # the problems of one suite share a table, and are ranked together
    number: int | None = None  # within that suite, for IOHanalyzer

    @property
    def instances(self) -> int:
        return 1 if self.groups is None else len(self.groups)

    @property
    def region(self) -> Region:
        return region_of(self.bounds, self.start_range, self.start, self.widths)
