from pathlib import Path
from typing import Annotated, Literal

import typer

from lomt_jax.cli import options


def read(
    images: options.Images,
    preset: Annotated[
        str,
        typer.Option(
            help="default; accurate or lomt, with those detectors; dghpso or paper, which is "
            "DGHPSO's whole system; or tuned, that with a better classifier."
        ),
    ] = "default",
    crop: Annotated[
        Literal["word", "char"] | None, typer.Option(help="Take each whole image as one of these.")
    ] = None,
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The possible words, one to a line.")
    ] = None,
    keep_illegible: Annotated[
        bool, typer.Option("--keep-illegible", help="Also give the words that are found but cannot be read.")
    ] = False,
    weights: options.ReaderWeights = None,
    size: options.Size = None,
    draw: options.Draw = None,
    crops: options.Crops = None,
    coco: options.Coco = None,
    labelme: options.Labelme = None,
    as_json: options.Json = False,
) -> None:
    """Find text, and read it."""
    from lomt_jax.cli.files import process_files
    from lomt_jax.cli.outputs import Outputs
    from lomt_jax.recognize.reader import Reader

    options.say_which_paper(
        preset, "DGHPSO's system, also called dghpso; lomt has the other paper's detector"
    )
    reader = Reader.load(
        preset, crop=crop, lexicon=lexicon, weights=weights, size=size, keep_illegible=keep_illegible
    )
    outputs = Outputs(draw=draw, crops=crops, coco=coco, labelme=labelme, as_json=as_json)
    if process_files(reader.stream, images, outputs):
        raise typer.Exit(1)
