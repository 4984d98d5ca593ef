from pathlib import Path
from typing import Annotated, Literal

import typer

from lomt_jax.cli import options


def read(
    images: options.Images,
    preset: Annotated[
        str,
        typer.Option(
            help="default; paper, which is DGHPSO's system; or tuned, that with a better classifier."
        ),
    ] = "default",
    crop: Annotated[
        Literal["word", "char"] | None, typer.Option(help="Take each whole image as one of these.")
    ] = None,
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The possible words, one to a line.")
    ] = None,
    weights: options.ReaderWeights = None,
    size: options.Size = None,
    draw: options.Draw = None,
    crops: options.Crops = None,
    as_json: options.Json = False,
) -> None:
    """Find text, and read it."""
    from lomt_jax.cli.files import Outputs, process_files
    from lomt_jax.recognize.reader import Reader

    reader = Reader.load(preset, crop=crop, lexicon=lexicon, weights=weights, size=size)
    if process_files(reader.stream, images, Outputs(draw, crops, as_json=as_json)):
        raise typer.Exit(1)
