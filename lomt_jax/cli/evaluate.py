import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lomt_jax.cli import options


def evaluate(
    datasets: Annotated[list[Path], Argument(metavar="DATASET_DIR...", help="Recognised from their layout.")],
    preset: options.Preset = "default",
    optimizer: options.Optimizer = None,
    weights: options.Weights = None,
    backbone: options.Backbone = None,
    icmn: options.Icmn = None,
    size: options.Size = None,
    lines: Annotated[
        bool | None, Option("--lines/--words", help="By default, each data set's own unit.")
    ] = None,
    protocol: options.Protocol = "iou",
    split: Annotated[Literal["test", "validation"], Option(help="validation is a tenth of train.")] = "test",
    limit: options.Limit = None,
    read: Annotated[bool, Option(help="Also read the labelled crops, with the preset's recognizer.")] = True,
    reader: Annotated[str | None, Option(help="The recognizer: default, dghpso or tuned.")] = None,
    reader_weights: options.ReaderWeights = None,
    ablation: Annotated[bool, Option("--ablation", help="Score every stage of both LOMT presets.")] = False,
    merging: Annotated[
        bool, Option("--merging", help="Score only ICMN, on parts cut from the labels.")
    ] = False,
    gallery: Annotated[
        Path | None, Option(metavar="DIR", help="Write gallery.html, of the worst images.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score detection and reading on one or several data sets."""
    from lomt_jax.data.datasets import load_dataset
    from lomt_jax.detect.detector import Detector
    from lomt_jax.eval.detection import suited_to
    from lomt_jax.eval.gallery import Gallery
    from lomt_jax.eval.run import Evaluation, merging_report
    from lomt_jax.eval.tables import print_reports
    from lomt_jax.recognize.reader import load_recognizer
    from lomt_jax.runs.console import results

    options.say_which_paper(preset, "LOMT's detector, with DGHPSO's recognizer unless --reader names another")
    loaded = [load_dataset(path, split, need_images=not merging).first(limit) for path in datasets]
    detector = Detector.load(preset, optimizer=optimizer, weights=weights, backbone=backbone)
    recognizer = (
        load_recognizer(
            reader or ("dghpso" if preset in ("paper", "swt", "dghpso") else "default"), reader_weights
        )
        if read and not merging
        else None
    )
    worst = Gallery() if gallery else None
    measure = merging_report if merging else Evaluation(protocol, recognizer, ablation, worst)
    reports = [
        measure(suited_to(detector, dataset, size, lines).with_icmn(icmn), dataset) for dataset in loaded
    ]
    if as_json:
        results.print(json.dumps({"preset": preset, "split": split, "datasets": reports}))
    else:
        print_reports(reports)
    if gallery and worst:
        worst.save(gallery)
