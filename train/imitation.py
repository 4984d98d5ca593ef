"""Give a trained EAST network a cheaper stem and first stage, by having them imitate the old ones."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, UInt8

from lomt_jax.detect.east.network import East
from lomt_jax.errors import InputError
from lomt_jax.train.loop import Losses

# By stride. The second stage learns too, and counts most, since the later ones read only it.
STAGE_WEIGHTS = {4: 0.3, 8: 1.0}


def inherit(student: East, teacher: East) -> None:
    """Copy each of the student's weights from the teacher's layer of the same name."""
    taught = dict(nnx.to_flat_state(nnx.state(teacher, nnx.Param)))
    for path, parameter in nnx.to_flat_state(nnx.state(student, nnx.Param)):
        if path not in taught or taught[path].shape != parameter.shape:
            raise InputError(f"the teacher has no layer that fits {'.'.join(map(str, path))}")
        parameter[...] = taught[path][...]


def is_inherited(path: tuple, _: Any) -> bool:
    """Whether a weight lies behind the imitated stages, and so stays the teacher's."""
    return path[0] != "backbone" or (path[1] == "stages" and path[2] >= len(STAGE_WEIGHTS))


def imitation_loss(student: East, teacher: East, images: UInt8[Array, "batch height width 3"]) -> Losses:
    """The share of the variance of the teacher's features that the student misses."""
    found, wanted = student.backbone(images), teacher.backbone(images)
    return {
        f"stride {stride}": weight * jnp.mean((found[stride] - wanted[stride]) ** 2) / wanted[stride].var()
        for stride, weight in STAGE_WEIGHTS.items()
    }
