"""The shipped models, and the weights format: safetensors, so that loading runs no code."""

import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from lomt_jax.data.alphabet import FORMAT_1_ALPHABET
from lomt_jax.errors import InputError
from lomt_jax.runs.files import write_whole

FORMAT_VERSION = 2
# What format 1 left out of a model's constructor arguments.
_IMPLIED_BY_FORMAT_1 = {"WordNet": {"alphabet": FORMAT_1_ALPHABET}}
FILE_IN_RUN = "weights.safetensors"


def shipped(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


def locate(path: str | os.PathLike[str]) -> Path:
    """The weights file itself, given either it or a training run's folder."""
    return Path(path, FILE_IN_RUN) if Path(path).is_dir() else Path(path)


def _named_parameters(model: nnx.Module) -> dict[str, Any]:
    return {
        ".".join(map(str, path)): p
        for path, p in nnx.to_flat_state(nnx.state(model, (nnx.Param, nnx.BatchStat)))
    }


def save(model: Any, path: Path, dtype: type = np.float16) -> None:
    """Store a module whose `config` holds its constructor's arguments as (name, value) pairs."""
    header = {"version": FORMAT_VERSION, "model": type(model).__name__, "config": dict(model.config)}
    tensors: dict[str, np.ndarray] = {
        name: np.ascontiguousarray(p[...], dtype) for name, p in _named_parameters(model).items()
    }
    write_whole(path, serialize(tensors, {"lomt_jax": json.dumps(header)}))


def load[Model: nnx.Module](kind: type[Model], path: str | os.PathLike[str], **given: Any) -> Model:
    """Rebuild a module from its file, or from its run's folder. `given` replaces stored arguments."""
    path = locate(path)
    try:
        with safe_open(path, "numpy") as file:
            header = dict(json.loads((file.metadata() or {}).get("lomt_jax", "{}")))
            tensors = file.get_tensors()
    except (OSError, SafetensorError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot read weights: {error}") from error
    if header.get("model") != kind.__name__:
        raise InputError(f"{path}: holds {header.get('model', 'foreign')} weights, not {kind.__name__}")
    if (version := header.get("version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path}: weights format {version} needs a newer lomt_jax")
    implied = _IMPLIED_BY_FORMAT_1.get(kind.__name__, {}) if version == 1 else {}
    try:
        model = nnx.eval_shape(lambda: kind(**{**implied, **header["config"], **given}, rngs=nnx.Rngs(0)))  # type: ignore[call-arg]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: holds an architecture that this lomt_jax lacks: {error}") from error
    parameters = _named_parameters(model)
    if {name: p.shape for name, p in parameters.items()} != {name: t.shape for name, t in tensors.items()}:
        raise InputError(f"{path}: the tensors do not fit {kind.__name__}({header['config']})")
    for name, parameter in parameters.items():
        values = tensors[name].astype(np.float32)
        if not np.isfinite(values).all():  # such a network would silently find nothing
            raise InputError(f"{path}: is damaged: {name} is not finite")
        parameter.set_value(jax.device_put(values))  # jnp.asarray would compile once for each shape
    return model
