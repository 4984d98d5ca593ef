"""Curved scene-text detection and recognition in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lomt_jax import optim
    from lomt_jax.detect.any_map import fit_mask
    from lomt_jax.detect.detector import Detector
    from lomt_jax.detect.results import Detections
    from lomt_jax.errors import InputError
    from lomt_jax.recognize.reader import Reader

__all__ = ["Detections", "Detector", "InputError", "Reader", "fit_mask", "optim"]

_HOMES = {
    "Detections": "detect.results",
    "Detector": "detect.detector",
    "InputError": "errors",
    "Reader": "recognize.reader",
    "fit_mask": "detect.any_map",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `lomt --help` loads no JAX, and `optim` no OpenCV or Flax."""
    if name == "optim":
        return import_module("lomt_jax.optim")
    if name in _HOMES:
        return getattr(import_module(f"lomt_jax.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
