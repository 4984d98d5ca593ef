"""Problems by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lomt_jax.errors import InputError, choose
from lomt_jax.eval.compare.problem import Problem
from lomt_jax.optim import functions
from lomt_jax.runs.user_code import is_reference, load_reference

DIMENSIONS = 20


def function_problem(name: str, dimensions: int = DIMENSIONS) -> Problem:
    cost, bounds, args = functions.make(name, dimensions)
    description = f"The {name} function in {dimensions} dimensions, shifted and rotated; its minimum is 0."
    problem = Problem(
        name,
        cost,
        bounds,
        args,
        evaluations=20_000,
        particles=40,
        step_size=bounds.upper[0],
        description=description,
    )
    return replace(problem, validation=replace(problem, args=functions.make(name, dimensions, seed=1).args))


def load_problems(
    name: str, data: Sequence[Path] = (), split: str = "test", weights: Path | None = None
) -> list[Problem]:
    """shape, chars or functions; one part, as in chars:hog or functions:ackley; or my_file.py:factory."""
    if is_reference(name):
        made = load_reference(name)()
        problems = list(made) if isinstance(made, list | tuple) else [made]
        if not all(isinstance(problem, Problem) for problem in problems):
            raise InputError(f"{name} must return a Problem, or a list of them")
        return problems
    family, _, part = name.partition(":")
    known = choose(
        "problem",
        family,
        {"shape": ["ribbons"], "chars": ["hog", "cnn"], "functions": list(functions.FUNCTIONS)},
    )
    parts = [choose(f"part of {family}", part, dict(zip(known, known)))] if part else known
    if family == "functions":
        return [function_problem(part) for part in parts]
    if family == "chars":
        from lomt_jax.eval.compare.chars import char_problems

        return char_problems(parts, data)
    from lomt_jax.eval.compare.shape import shape_problem

    return [shape_problem(data, split, weights)]
