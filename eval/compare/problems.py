"""Problems by name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.errors import InputError, choose
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.optim import bbob, functions
from lomt_jax.runs.user_code import is_reference, load_reference

DIMENSIONS = 20
BBOB_DIMENSIONS = 10
BBOB_EVALUATIONS = 10_000  # for each dimension
VALIDATION_INSTANCES = 100_001  # the first of BBOB's on which settings are chosen
PARTICLES = 40


def function_problem(name: str, dimensions: int = DIMENSIONS) -> Problem:
    cost, bounds, args = functions.make(name, dimensions)
    problem = Problem(
        name if dimensions == DIMENSIONS else f"{name}, {dimensions}-D",
        cost,
        bounds,
        args,
        evaluations=20_000,
        particles=PARTICLES,
        step_size=bounds.upper[0],
        description=f"The {name} function in {dimensions} dimensions, shifted and rotated; its minimum is 0.",
        suite=f"Functions, {dimensions}-D",
    )
    return replace(problem, validation=replace(problem, args=functions.make(name, dimensions, seed=1).args))


def _instance(function: int, dimensions: int, first: int, seed: int) -> bbob.Instance:
    return bbob.make(function, dimensions, first + seed % (VALIDATION_INSTANCES - 1)).args


def bbob_problem(function: int, dimensions: int = BBOB_DIMENSIONS) -> Problem:
    bounds = bbob.make(function, dimensions).bounds
    problem = Problem(
        f"f{function} {bbob.NAMES[function]}, {dimensions}-D",
        bbob.any_function,
        bounds,
        np.int32(function),
        evaluations=BBOB_EVALUATIONS * dimensions,
        particles=PARTICLES,
        unit="instances",
        step_size=bounds.upper[0],
        description="Seed s runs on instance s + 1. The cost is the value less the optimum's.",
        args_of_seed=partial(_instance, function, dimensions, 1),
        targets=bbob.TARGETS,
        double_precision=True,
        suite=f"BBOB, {dimensions}-D",
        number=function,
    )
    held_out = partial(_instance, function, dimensions, VALIDATION_INSTANCES)
    return replace(problem, validation=replace(problem, args_of_seed=held_out))


def _parts(family: str, given: str, known: Sequence[str]) -> list[str]:
    names = dict(zip(known, known))
    return (
        [choose(f"part of {family}", part.strip(), names) for part in given.split(",")]
        if given
        else list(known)
    )


def load_problems(
    name: str, data: Sequence[Path] = (), dimensions: Sequence[int] = (), **images: Any
) -> list[Problem]:
    """A family; parts of one, as in chars:hog or bbob:1,8; or my_file.py:factory. `images` are `shape`'s."""
    family, _, part = name.partition(":")
    is_own = is_reference(name) and family != "shape"
    takes = {
        "shape": {"data", *images},
        "chars": {"data"},
        "functions": {"dimensions"},
        "bbob": {"dimensions"},
    }
    given = {"data": data, "dimensions": dimensions, **images}
    known = set() if is_own else choose("problem", family, takes)
    if unused := [
        option for option, value in given.items() if value and value != "test" and option not in known
    ]:
        raise InputError(f"{name} has no use for --{unused[0]}")
    if is_own:
        made = load_reference(name)()
        problems = list(made) if isinstance(made, list | tuple) else [made]
        if not all(isinstance(problem, Problem) for problem in problems):
            raise InputError(f"{name} must return a Problem, or a list of them")
        return problems
    if min(dimensions, default=2) < 2:
        raise InputError("the test functions need 2 dimensions or more")
    if family == "functions":
        names = _parts(family, part, list(functions.FUNCTIONS))
        return [function_problem(one, size) for size in dimensions or [DIMENSIONS] for one in names]
    if family == "bbob":
        numbers = _parts(family, part, list(map(str, bbob.NAMES)))
        return [
            bbob_problem(int(number), size) for size in dimensions or [BBOB_DIMENSIONS] for number in numbers
        ]
    if family == "chars":
        from lomt_jax.eval.compare.chars import char_problems

        return char_problems(_parts(family, part, ["hog", "cnn"]), data)
    from lomt_jax.eval.compare.shape import shape_problem

    return [shape_problem(data, part=part, **images)]
