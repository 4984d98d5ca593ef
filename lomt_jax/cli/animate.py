from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lomt_jax.cli import options
from lomt_jax.errors import InputError


def animate(
    image: Annotated[Path, Argument(help="A photo with text.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .webp, .gif or .png.")],
    optimizer: Annotated[str, Option(help="A name, or my_file.py:factory.")] = "pso",
    word: Annotated[str | None, Option(help="Its text. By default, the most curved word.")] = None,
    at: Annotated[tuple[float, float] | None, Option(metavar="X Y", help="Or a point on the word.")] = None,
    problem: Annotated[str, Option(help="box, ribbons, exact, paper, or my_file.py:factory.")] = "box",
    evaluations: Annotated[int | None, Option(min=1, help="The budget.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Show an optimizer closing on one word."""
    from lomt_jax.eval import animation

    if out.resolve() == image.resolve():
        raise InputError(f"{out}: is the photo itself")
    animation.animate(
        image, out, optimizer, word=word or at, problem=problem, evaluations=evaluations, seed=seed
    )
    print(out)
