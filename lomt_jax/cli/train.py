from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lomt_jax.cli import options
from lomt_jax.cli.options import folders
from lomt_jax.errors import choose

app = typer.Typer(no_args_is_help=True, help="Train a model. The same command resumes from --out.")

Out = Annotated[Path, Option(metavar="DIR", help="For checkpoints, metrics.jsonl and weights.safetensors.")]
Minutes = Annotated[float | None, Option(min=0, help="Stop after this long, with a checkpoint.")]
Steps = Annotated[int | None, Option(min=1, help="The length of the whole run.")]
Batch = Annotated[int | None, Option(min=1, help="Examples in a step.")]
Echo = Annotated[int | None, Option(min=1, help="Steps for each new batch. More keep a GPU busy.")]
CheckpointEvery = Annotated[int | None, Option(min=1, help="In steps.")]
Rate = Annotated[float | None, Option(min=0, help="The peak learning rate.")]
Fonts = Annotated[list[Path] | None, Option(metavar="DIR", help="More fonts for rendered text.")]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@app.command()
def east(
    out: Out,
    data: options.Data = None,
    more: options.MoreData = None,
    recipe: Annotated[
        str, Option(help="default, paper (§4.1.2) or tiny. The options below change it.")
    ] = "default",
    start: Annotated[str | None, Option(help="shipped, imagenet, random, or a weights file.")] = None,
    backbone: Annotated[
        str | None,
        Option(help="resnet18, its -slim, -quick or -narrow, resnet50, tiny or my_file.py:name."),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="PATH", help="Weights with a costlier backbone, to imitate.")
    ] = None,
    freeze_early: Annotated[bool | None, Option(help="Leave the stem and first stage as they are.")] = None,
    steps: Steps = None,
    batch: Batch = None,
    half_precision: Annotated[bool | None, Option(help="Compute in bfloat16, for a GPU.")] = None,
    crop: Annotated[int | None, Option(min=64, help="The side of a training crop.")] = None,
    learning_rate: Rate = None,
    rendered: Annotated[
        float | None, Option(min=0, max=1, help="The share of crops with rendered text.")
    ] = None,
    gap_weight: Annotated[
        float | None, Option(min=0, help="Of the pixels between neighbouring words.")
    ] = None,
    echo: Echo = None,
    checkpoint_every: CheckpointEvery = None,
    fonts: Fonts = None,
    minutes: Minutes = None,
    seed: options.Seed = 0,
) -> None:
    """The detector's network."""
    from lomt_jax.data.lettering import find_fonts
    from lomt_jax.train.east import RECIPES, train_east

    chosen = replace(
        choose("recipe", recipe, RECIPES),
        **_given(start=start, backbone=backbone, teacher=teacher, freeze_early=freeze_early),
        **_given(steps=steps, batch=batch, crop=crop, echo=echo, learning_rate=learning_rate),
        **_given(rendered=rendered, gap_weight=gap_weight, checkpoint_every=checkpoint_every),
        **_given(half_precision=half_precision),
    )
    all_fonts = find_fonts(fonts or [])
    print(train_east(folders(data, more), out, chosen, minutes=minutes, seed=seed, fonts=all_fonts))


@app.command()
def icmn(
    out: Out,
    data: options.Data = None,
    more: options.MoreData = None,
    steps: Steps = None,
    real_images: Annotated[
        int | None, Option(min=0, help="Run the detector on this many of each data set.")
    ] = None,
    minutes: Minutes = None,
    seed: options.Seed = 0,
) -> None:
    """The network that merges parts: of words from word labels, of lines from line labels."""
    from lomt_jax.train.icmn import train_icmn

    print(
        train_icmn(
            folders(data, more),
            out,
            minutes=minutes,
            seed=seed,
            **_given(steps=steps, real_images=real_images),
        )
    )


@app.command()
def chars(
    out: Out,
    data: options.Data = None,
    more: options.MoreData = None,
    optimizer: Annotated[str, Option(help="A name, or my_file.py:factory.")] = "dghpso",
    recipe: Annotated[
        str, Option(help="paper (Table 3), or tuned, which reads far better. The options below change it.")
    ] = "paper",
    particles: Annotated[int | None, Option(help="Of a swarm.")] = None,
    evaluations: Annotated[int | None, Option(min=1, help="The budget.")] = None,
    hog: Annotated[str | None, Option(help="paper (36 values), fine or small (144).")] = None,
    per_class: Annotated[int | None, Option(min=1, help="Training samples of each class.")] = None,
    minutes: Minutes = None,
    seed: options.Seed = 0,
) -> None:
    """The second paper's character classifier, with any optimizer."""
    from lomt_jax import optim
    from lomt_jax.train.chars import RECIPES, train_chars

    settings = choose("recipe", recipe, RECIPES)
    chosen = optim.by_name(optimizer, swarm_size=settings.particles)
    chosen = optim.with_settings(chosen, **_given(particles=particles))
    changes = _given(evaluations=evaluations, per_class=per_class, hog=hog)
    print(
        train_chars(folders(data, more), out, chosen, recipe=settings, minutes=minutes, seed=seed, **changes)
    )


@app.command()
def words(
    out: Out,
    data: options.Data = None,
    more: options.MoreData = None,
    start: Annotated[str, Option(help="shipped, random, or a weights file.")] = "shipped",
    steps: Steps = None,
    batch: Batch = None,
    echo: Echo = None,
    checkpoint_every: CheckpointEvery = None,
    learning_rate: Rate = None,
    fonts: Fonts = None,
    vocabulary: Annotated[Path | None, Option(metavar="FILE", help="Words to render.")] = None,
    alphabet: Annotated[
        str | None,
        Option(metavar="FILE", help="The symbols to learn, or `default`. By default, the start's."),
    ] = None,
    minutes: Minutes = None,
    seed: options.Seed = 0,
) -> None:
    """The default reader, on rendered words and the data sets' real crops."""
    from lomt_jax.data.lettering import find_fonts
    from lomt_jax.runs.files import decode
    from lomt_jax.train.words import train_words

    material = {
        "fonts": find_fonts(fonts or []),
        "vocabulary": decode(vocabulary.read_bytes(), vocabulary).split() if vocabulary else [],
    }
    if alphabet not in (None, "default"):
        alphabet = decode(Path(str(alphabet)).read_bytes(), alphabet)
    settings = _given(**material, alphabet=alphabet, steps=steps, batch=batch, learning_rate=learning_rate)
    settings |= _given(echo=echo, checkpoint_every=checkpoint_every)
    print(train_words(folders(data, more), out, start=start, minutes=minutes, seed=seed, **settings))
