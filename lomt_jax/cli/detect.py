from pathlib import Path
from typing import Annotated

import typer

from lomt_jax.cli import options


def detect(
    images: options.Images,
    preset: options.Preset = "default",
    optimizer: options.Optimizer = None,
    weights: options.Weights = None,
    backbone: options.Backbone = None,
    icmn: options.Icmn = None,
    size: options.Size = None,
    lines: Annotated[bool, typer.Option("--lines", help="Merge words into lines.")] = False,
    draw: options.Draw = None,
    crops: options.Crops = None,
    icdar: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write res_NAME.txt, as ICDAR takes it.")
    ] = None,
    coco: options.Coco = None,
    labelme: options.Labelme = None,
    as_json: options.Json = False,
) -> None:
    """Find text, and print a 14-point polygon for each word."""
    from lomt_jax.cli.files import process_files
    from lomt_jax.cli.outputs import Outputs
    from lomt_jax.detect.detector import Detector

    options.say_which_paper(preset, "LOMT's detector, also called lomt; dghpso is the other paper's")
    detector = Detector.load(
        preset, optimizer=optimizer, weights=weights, backbone=backbone, size=size, lines=lines, icmn=icmn
    )
    outputs = Outputs(draw=draw, crops=crops, icdar=icdar, coco=coco, labelme=labelme, as_json=as_json)
    if process_files(detector.stream, images, outputs):
        raise typer.Exit(1)
