"""Train the EAST network."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from lomt_jax import devices, weights
from lomt_jax.data.images import Pixels
from lomt_jax.data.labels import Dataset, Instance, Sample
from lomt_jax.data.lettering import bundled_fonts
from lomt_jax.data.synthetic import render_scene
from lomt_jax.detect.detector import Detector
from lomt_jax.detect.east.closer_look import COMFORTABLE_HEIGHT, MAX_ENLARGEMENT, WORDS_IN_PHOTO
from lomt_jax.detect.east.network import DEFAULT_SIZE, OWN, East, MakeBackbone, load_east, own_backbone
from lomt_jax.detect.presets import PRESETS
from lomt_jax.errors import InputError, choose
from lomt_jax.eval.detection import evaluate_detector
from lomt_jax.nn.resnet import BACKBONES, load_imagenet
from lomt_jax.runs.checkpoints import resumable_settings
from lomt_jax.runs.identity import contents
from lomt_jax.train.augment import random_camera, random_colours, random_crop
from lomt_jax.train.east_targets import Targets, east_loss, make_targets
from lomt_jax.train.imitation import Imitation, inherit
from lomt_jax.train.loop import Losses, Task, Timetable, fit
from lomt_jax.train.muon import hold_then_fall, muon
from lomt_jax.train.patterns import with_pattern
from lomt_jax.train.printed import render_print
from lomt_jax.train.sources import identity_of, training_scenes

PRINT_SHARE, ON_PHOTO_SHARE = 0.55, 0.35  # of the rendered crops
PATTERNED = 0.6  # crops, for each rendered one
_pixels_of = lru_cache(64)(Sample.pixels)  # a small data set is decoded once


@dataclass(frozen=True, kw_only=True)
class Recipe:
    backbone: str | MakeBackbone | None = None  # or my_file.py:name; by default, that of the starting weights
    start: str = "shipped"  # "shipped", "imagenet", "random", or a weights file
    steps: int = 5_000
    batch: int = 12
    crop: int = 256
    echo: int = 1  # steps for each new batch; more keep a GPU busy
    half_precision: bool = False  # of the activations, as bfloat16, which a GPU multiplies faster
    optimizer: str = "muon"
    learning_rate: float = 1e-3
    backbone_rate: float = 0.4  # as a share of the learning rate
    freeze_early: bool = True  # the stem and first stage, which are slow to train
    gap_weight: float = 3.0  # of the pixels between neighbouring instances
    rendered: float = 0.08  # share of crops with rendered text
    checkpoint_every: int = 250
    validate_every: int = 1000
    teacher: str | None = None  # weights with a costlier backbone, to start from and imitate


_PLAIN = Recipe(optimizer="adam", backbone_rate=1.0, freeze_early=False, gap_weight=1.0, rendered=0.0)
RECIPES = {
    "default": Recipe(),
    # LOMT §4.1.2. It gives no last step: "until the performance stops improving".
    "paper": replace(_PLAIN, backbone="resnet50", start="imagenet", steps=75_000, batch=24, crop=512),
    "tiny": replace(
        _PLAIN,
        backbone="tiny",
        start="random",
        steps=300,
        batch=4,
        crop=128,
        learning_rate=3e-3,
        checkpoint_every=100,
        validate_every=100,
    ),
}


def make_optimizer(recipe: Recipe) -> optax.GradientTransformation:
    rate = recipe.learning_rate
    optimizers = {
        "muon": muon(hold_then_fall(rate, recipe.steps)),
        "adam": optax.adam(optax.exponential_decay(rate, 25_000, 0.1, staircase=True, end_value=rate / 100)),
    }

    def in_backbone(parameters: Any) -> Any:
        return jax.tree.map_with_path(lambda path, _: path[0].key == "backbone", parameters)

    return optax.chain(
        optax.clip_by_global_norm(5.0),
        choose("optimizer", recipe.optimizer, optimizers),
        optax.masked(optax.scale(recipe.backbone_rate), in_backbone),
    )


def starting_network(recipe: Recipe, seed: int) -> East:
    backbone = recipe.backbone and own_backbone(recipe.backbone)
    if recipe.teacher:
        return East(backbone or "resnet18-quick", rngs=nnx.Rngs(seed))  # which then inherits its weights
    if callable(backbone):  # a user's own module brings whatever weights it has
        is_new = recipe.start in ("shipped", "imagenet", "random")
        return East(backbone, rngs=nnx.Rngs(seed)) if is_new else load_east(recipe.start, backbone)
    if recipe.start not in ("imagenet", "random"):
        network = load_east(None if recipe.start == "shipped" else recipe.start)
        if backbone not in (None, found := _backbone_of(network)):
            raise InputError(f"the {recipe.start} weights are of {found}; start {backbone} from imagenet")
        return network
    network = East(backbone or "resnet18-narrow", rngs=nnx.Rngs(seed))
    if recipe.start == "imagenet":
        load_imagenet(network.backbone, BACKBONES[_backbone_of(network)])
    return network


def _backbone_of(network: East) -> str:
    return str(dict(network.config)["backbone"])


class Crops:
    """Draws batches of augmented crops with their targets. Every image is as likely as any other."""

    def __init__(self, datasets: Sequence[Dataset], recipe: Recipe, fonts: Sequence[Path] = ()) -> None:
        self.pool = [(dataset, sample) for dataset in datasets for sample in dataset.samples]
        self.has_words = any(dataset.unit == "word" for dataset in datasets)
        self.recipe, self.fonts = recipe, fonts or bundled_fonts()

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, Targets]:
        return devices.stack([self.one(rng) for _ in range(self.recipe.batch)])

    def one(self, rng: np.random.Generator) -> tuple[Pixels, Targets]:
        dataset, sample = self.pool[rng.integers(len(self.pool))]
        crop = self.recipe.crop
        whole = _pixels_of(sample)
        size = dataset.size or _size_when_seen(whole, sample)
        pixels, instances = random_crop(rng, whole, sample.instances, size, crop)
        lines_among_words = self.has_words and dataset.unit == "line"
        if dataset.unit == "word" and rng.random() < self.recipe.rendered:
            pixels, instances = self.rendered(rng, (pixels, instances))
        # A recipe that renders nothing makes no draw here, so patterns do not change its crops.
        if self.recipe.rendered and rng.random() < PATTERNED * self.recipe.rendered:
            pixels = with_pattern(rng, pixels, instances)
        return random_colours(rng, random_camera(rng, pixels)), make_targets(
            instances, crop, lines_among_words, self.recipe.gap_weight
        )

    def rendered(
        self, rng: np.random.Generator, photo: tuple[Pixels, list[Instance]]
    ) -> tuple[Pixels, list[Instance]]:
        """Print, or signs on the photo's crop, or signs on a made-up ground."""
        crop, draw = self.recipe.crop, rng.random()
        if draw < PRINT_SHARE:
            return render_print(rng, crop, self.fonts)
        if draw < PRINT_SHARE + ON_PHOTO_SHARE:
            return render_scene(rng, fonts=self.fonts, background=photo)
        side = 3 * crop // 2
        return random_crop(rng, *render_scene(rng, side, side, fonts=self.fonts), side, crop)


def _size_when_seen(pixels: Pixels, sample: Sample) -> int:
    """The detector's size, or about that of its closer look at an image with many small words."""
    if len(sample.instances) < WORDS_IN_PHOTO:
        return DEFAULT_SIZE
    height = np.median([np.ptp(instance.polygon, axis=0).min() for instance in sample.instances])
    return max(
        DEFAULT_SIZE, int(max(pixels.shape) * min(COMFORTABLE_HEIGHT / max(height, 1), MAX_ENLARGEMENT))
    )


def train_east(
    data: Sequence[Path],
    out: Path,
    recipe: Recipe = RECIPES["default"],
    *,
    minutes: float | None = None,
    seed: int = 0,
    fonts: Sequence[Path] = (),
) -> Path:
    """Train on the data sets' training parts, validate on the first one's, and return the weights file."""
    if recipe.crop % 32 or recipe.batch % jax.device_count():
        raise InputError(
            f"the crop must be a multiple of 32, and the batch of {jax.device_count()} (the devices)"
        )
    datasets, validation = training_scenes(data)
    crops = Crops(datasets, recipe, fonts)

    def validate(network: East) -> dict[str, float]:
        if not validation.samples:
            return {}
        scores = evaluate_detector(Detector(PRESETS["default"], network), validation)
        return {"precision": scores.precision, "recall": scores.recall, "hmean": scores.hmean}

    def is_early(path: tuple, _: Any) -> bool:
        if str(recipe.backbone).startswith(OWN):  # its layers may be untrained, whatever their names
            return False
        return path[:2] == ("backbone", "stem") or path[:3] == ("backbone", "stages", 0)

    def loss(network: East, batch: tuple[Array, Targets]) -> Losses:
        if recipe.half_precision:
            network = jax.tree.map(lambda weight: weight.astype(jnp.bfloat16), network)
        return east_loss(network(batch[0]), batch[1])

    # A checkpoint holds every weight, so a run resumes whatever has become of the file it started from.
    if begun_with := resumable_settings(out).get("backbone"):
        network = East(own_backbone(recipe.backbone or begun_with), rngs=nnx.Rngs(seed))
    else:
        network = starting_network(recipe, seed)
        if recipe.teacher:
            inherit(network, load_east(recipe.teacher), crops, seed)
    recipe = replace(recipe, backbone=_backbone_of(network))
    may_change = ("steps", "checkpoint_every", "validate_every")
    settings = {name: value for name, value in asdict(recipe).items() if name not in may_change}
    task = Task(
        model=network,
        loss=loss,
        batch=crops,
        optimizer=make_optimizer(recipe),
        validate=validate,
        settings={
            "task": "east",
            **identity_of(datasets, fonts),
            **({"the teacher": contents([weights.locate(recipe.teacher)])} if recipe.teacher else {}),
            **settings,
        },
        frozen=lambda path, parameter: recipe.freeze_early and is_early(path, parameter),
        echo=recipe.echo,
    )
    if recipe.teacher:
        imitation = Imitation(network, load_east(recipe.teacher))
        task = replace(task, loss=imitation.loss, frozen=imitation.is_inherited)
    timetable = Timetable(**{name: getattr(recipe, name) for name in may_change}, minutes=minutes)
    return fit(task, timetable, out, seed)
