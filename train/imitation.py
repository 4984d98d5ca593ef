"""Give a trained EAST network a cheaper backbone, by having it imitate the old one."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.linalg
from flax import nnx
from jaxtyping import Array, UInt8

from lomt_jax.detect.east.network import STAGE_STRIDES, East
from lomt_jax.errors import InputError
from lomt_jax.nn.resnet import Block, ResNet
from lomt_jax.nn.winograd import Features
from lomt_jax.train.feeding import Draw
from lomt_jax.train.loop import Losses

Images = UInt8[Array, "batch height width 3"]

STAGE_WEIGHTS = (0.3, 1.0, 1.0, 1.0)  # the first stage feeds little but the second
FRONT_STAGES = 2  # which learn for a new stem, since the later ones read only the second
BATCHES_TO_PRUNE_BY = 10


def _inner_width(block: Block) -> int:
    return block.convs[0].kernel.shape[-1]


def _last_pruned_stage(student: East, teacher: East) -> int:
    """Counted from 1, and 0 if none is."""
    if not isinstance(student.backbone, ResNet):
        return 0
    stages = enumerate(zip(student.backbone.stages, teacher.backbone.stages), 1)
    return max((n for n, (new, old) in stages if _inner_width(new[0]) < _inner_width(old[0])), default=0)


def _prune(block: Block, width: int, inputs: Features) -> None:
    """Keep the inner channels that best predict the others, and let them stand in for those."""
    first, second = block.convs[0], block.convs[1]
    inner = np.asarray(nnx.relu(first(inputs))).reshape(-1, _inner_width(block))
    kernel = np.asarray(second.kernel[...])
    influence = np.sqrt(np.square(kernel * second.scale[...]).sum((0, 1, 3)))
    kept = scipy.linalg.qr(inner * influence, mode="r", pivoting=True)[1][:width]
    stand_ins = np.linalg.lstsq(inner[:, kept], inner, rcond=1e-4)[0]
    second.kernel = nnx.Param(jnp.asarray(stand_ins @ kernel))
    for name in ("kernel", "scale", "bias"):
        setattr(first, name, nnx.Param(getattr(first, name)[..., kept]))


def _prune_like(student: ResNet, teacher: ResNet, images: Images) -> None:
    x = teacher.front(images)
    for wanted, stage in zip(student.stages, teacher.stages):
        for block in stage:
            if _inner_width(wanted[0]) < _inner_width(block):
                _prune(block, _inner_width(wanted[0]), x)
            x = block(x)


def inherit(student: East, teacher: East, draw: Draw, seed: int) -> None:
    """Copy each of the student's weights from the teacher's layer of the same name, pruned to fit."""
    if _last_pruned_stage(student, teacher):
        rng, teacher = np.random.default_rng(seed), nnx.clone(teacher)
        images = jnp.concatenate([draw(rng)[0] for _ in range(BATCHES_TO_PRUNE_BY)])
        _prune_like(student.backbone, teacher.backbone, images)
    taught = dict(nnx.to_flat_state(nnx.state(teacher, nnx.Param)))
    for path, parameter in nnx.to_flat_state(nnx.state(student, nnx.Param)):
        if path not in taught or taught[path].shape != parameter.shape:
            raise InputError(f"the teacher has no layer that fits {'.'.join(map(str, path))}")
        parameter[...] = taught[path][...]


class Imitation:
    """The stages up to the last pruned one learn the teacher's features, and the rest stays the teacher's."""

    def __init__(self, student: East, teacher: East) -> None:
        self.teacher, self.stages = teacher, max(_last_pruned_stage(student, teacher), FRONT_STAGES)

    def is_inherited(self, path: tuple, _: Any) -> bool:
        return path[0] != "backbone" or (path[1] == "stages" and path[2] >= self.stages)

    def loss(self, student: East, batch: tuple[Images, Any]) -> Losses:
        """The share of the variance of the teacher's features that the student misses."""
        found, wanted = student.backbone(batch[0]), self.teacher.backbone(batch[0])
        return {
            f"stride {s}": weight * jnp.mean((found[s] - wanted[s]) ** 2) / wanted[s].var()
            for s, weight in zip(STAGE_STRIDES[: self.stages], STAGE_WEIGHTS)
        }
