"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

Images = Annotated[
    list[Path], Argument(metavar="IMAGE_OR_DIR...", help="Images, and folders to search.", readable=False)
]
Preset = Annotated[
    str,
    Option(
        help="default; accurate, which is slower; lomt or paper, which is LOMT as published; "
        "dghpso or swt, which is DGHPSO's stroke widths; or my_file.py:factory."
    ),
]
Optimizer = Annotated[
    str | None, Option(help="The optimizer that fits the outlines: a name, or my_file.py:factory.")
]
Weights = Annotated[Path | None, Option(help="EAST weights, or the folder of a training run.")]
Backbone = Annotated[str | None, Option(help="my_file.py:name, for weights trained on your own backbone.")]
Limit = Annotated[
    int | None, Option(min=1, metavar="N", help="Use only the first N images, for a quick look.")
]
Reference = Annotated[
    str | None, Option(metavar="NAME", help="The method that the tables test against. By default, the first.")
]
Icmn = Annotated[Path | None, Option(help="ICMN weights, for lines with --lines and else for words.")]
ReaderWeights = Annotated[
    Path | None, Option(help="The recognizer's weights, or the folder of a training run.")
]
Size = Annotated[
    int | None, Option(metavar="LONG_SIDE", help="Scale images to this. Raise it for small text.")
]
Draw = Annotated[Path | None, Option(metavar="DIR", help="Write NAME.overlay.png for each image.")]
Crops = Annotated[
    Path | None, Option(metavar="DIR", help="Write each instance, straightened, as NAME.cropN.png.")
]
Coco = Annotated[Path | None, Option(metavar="FILE", help="Write all the images' results as COCO JSON.")]
Labelme = Annotated[
    Path | None, Option(metavar="DIR", help="Write each image with NAME.json, to correct in labelme.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Protocol = Annotated[
    str, Option(help="iou (at 0.5), iou70, tiou, deteval, td500, icdar2003, icdar2013, or spotting.")
]
Data = Annotated[list[Path] | None, Option(metavar="DIR...", help="Data set folders.")]
# Click gives an option one value, so the other folders of `--data A B C` arrive as arguments.
MoreData = Annotated[list[Path] | None, Argument(hidden=True, metavar="")]
Seed = Annotated[int, Option(min=0, help="Of all random choices.")]


def say_which_paper(preset: str, meaning: str) -> None:
    if preset == "paper":
        echo(f"--preset paper is {meaning}", err=True)


def folders(data: list[Path] | None, more: list[Path] | None) -> list[Path]:
    return [*(data or []), *(more or [])]
