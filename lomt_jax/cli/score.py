import json
from pathlib import Path
from typing import Annotated

import typer

from lomt_jax.cli import options


def score(
    truth: Annotated[Path, typer.Argument(help="A folder or zip of label files, or a data set.")],
    detections: Annotated[Path, typer.Argument(help="A folder or zip, or the output of detect --json.")],
    protocol: options.Protocol = "iou",
    as_json: options.Json = False,
) -> None:
    """Score anyone's detections."""
    from lomt_jax.eval import submissions
    from lomt_jax.runs.console import messages

    scores, skipped = submissions.score(truth, detections, protocol)
    for reason, count in skipped.items():
        messages.print(f"skipped {count} × {reason}")
    plain = (
        f"{protocol}: precision {scores.precision:.4f}, recall {scores.recall:.4f}, H-mean {scores.hmean:.4f}"
    )
    print(json.dumps({"protocol": protocol, **scores.to_dict(), "skipped": skipped}) if as_json else plain)
