"""What the readers of labelling tools' JSON share."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lomt_jax.data.formats.fields import checked
from lomt_jax.data.labels import Instance, Sample
from lomt_jax.errors import InputError
from lomt_jax.runs.files import decode

_DONT_CARE = re.compile(r"###|(_*ignored?_*|illegible|difficult|don'?t[ _-]?care)", re.IGNORECASE)


@contextmanager
def reading(place: object) -> Iterator[None]:
    """A record of another shape than its tool writes becomes one line that names the place."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{place}: lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: {error}") from error


def load_json(file: Path) -> Any:
    with reading(file):
        return json.loads(decode(file.read_bytes(), file))


def means_dont_care(name: str) -> bool:
    return _DONT_CARE.fullmatch(name.strip()) is not None


def is_on(flag: Any) -> bool:
    return str(flag).lower() in ("1", "1.0", "true", "yes")


def has_dont_care_flag(flags: Mapping[str, Any]) -> bool:
    return any(means_dont_care(name) and is_on(on) for name, on in flags.items())


def instance_of(points: Any, text: Any, ignore: bool) -> Instance:
    text = "" if text is None else str(text).strip()
    ignore = ignore or text == "###"
    return checked(Instance(np.array(points, float).reshape(-1, 2), "" if ignore else text, ignore))


def sample_of(name: str, instances: list[Instance], width: Any = None, height: Any = None) -> Sample:
    """Its image is still to be found: `name` is a path from a folder that the file does not give."""
    size = (int(width), int(height)) if width and height else None
    return Sample(name.replace("\\", "/"), None, instances, labelled_size=size)
