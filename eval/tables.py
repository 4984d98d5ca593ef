"""Print what `eval.run` reports."""

from collections.abc import Sequence
from typing import Any

from lomt_jax.eval.ablation import MEASURES
from lomt_jax.eval.breakdown import CAUSES
from lomt_jax.runs.console import messages, percent, print_table

TITLES = {"iou": "IoU 0.5", "iou70": "IoU 0.7", "tiou": "TIoU"}


def print_reports(reports: Sequence[dict[str, Any]]) -> None:
    def shares(values: dict[str, Any], *names: str) -> list[str]:
        return [percent(values.get(name)) for name in names]

    def rows(section: str) -> list[tuple[str, Any]]:
        return [(report["dataset"], report[section]) for report in reports if section in report]

    print_table(
        ["data set", "images", "size", "unit", "protocol", "precision", "recall", "H-mean"],
        (
            [
                r["dataset"],
                r["images"],
                r["size"],
                r["unit"],
                TITLES.get(s["protocol"], s["protocol"]),
                *shares(s, "precision", "recall", "hmean"),
            ]
            for r in reports
            if "protocol" in r
            for s in filter(None, (r, r["own_protocol"]))
        ),
    )
    print_table(["errors at IoU 0.5", *CAUSES], ([name, *errors.values()] for name, errors in rows("errors")))
    print_table(
        ["end to end", "H-mean", "with a lexicon", "F1 of exact words, in any order"],
        ([name, *(percent(scores["hmean"]) for scores in r.values())] for name, r in rows("end_to_end")),
    )
    print_table(
        ["labelled crops", "characters", "accuracy", "words", "accuracy", "with a lexicon", "lexicon"],
        (
            [
                name,
                r["characters"],
                *shares(r, "character_accuracy"),
                r["words"],
                *shares(r, "word_accuracy", "word_accuracy_with_lexicon"),
                r["lexicon"] if r["words"] else "",
            ]
            for name, r in rows("reading")
        ),
    )
    print_table(
        ["H-mean", "preset", "stage", *(TITLES[measure] for measure in MEASURES)],
        (
            [name, r["preset"], r["stage"], *shares(r, *MEASURES)]
            for name, table in rows("ablation")
            for r in table
        ),
    )
    print_table(
        ["cut labels", "merger", "precision", "recall", "F1", "mean IoU"],
        (
            [name, r["merger"], *shares(r, "precision", "recall", "f1", "mean_iou")]
            for name, table in rows("merging")
            for r in table
        ),
    )
    for name, notes in rows("notes"):
        for note in notes:
            messages.print(f"{name}: {note}")
    for name, skipped in rows("skipped"):
        for reason, count in skipped.items():
            messages.print(f"{name}: skipped {count} × {reason}")
    for name, reading in rows("reading"):
        if reading["crops_skipped"]:
            messages.print(f"{name}: skipped {reading['crops_skipped']} × crop without a letter or digit")
