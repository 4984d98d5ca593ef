"""Trains, evaluates and compares on whatever devices there are. Run by test_devices.py."""

import gc
import json
import sys
from dataclasses import replace
from pathlib import Path

import quick  # noqa: F401

from lomt_jax import runtime
from lomt_jax.cli import YOUNG_OBJECTS

scenes, out = Path(sys.argv[1]), Path(sys.argv[2])
gc.set_threshold(YOUNG_OBJECTS)
runtime.speed_up()
if len(sys.argv) > 3:
    runtime.join(sys.argv[3], 2, int(sys.argv[4]))


def main():
    import jax

    from lomt_jax import Detector
    from lomt_jax.data.datasets import load_dataset
    from lomt_jax.eval.compare import compare
    from lomt_jax.eval.detection import evaluate_detector
    from lomt_jax.train.east import RECIPES, train_east

    recipe = replace(RECIPES["tiny"], steps=2, checkpoint_every=2, crop=64)
    train_east([scenes], out / "train", recipe, minutes=0)
    train_east([scenes], out / "train", recipe)
    scores = evaluate_detector(Detector.load(size=256), load_dataset(scenes).first(7), "tiou")
    results = compare("functions:sphere", ["de"], out=out / "compare", seeds=3, evaluations=400)
    costs = results["problems"][0]["methods"]["de"]["cost_by_seed"]
    losses = [json.loads(line)["score"] for line in (out / "train/metrics.jsonl").read_text().splitlines()]
    print(json.dumps({"devices": jax.device_count(), "tiou": scores.hmean, "costs": costs, "losses": losses}))


main()
