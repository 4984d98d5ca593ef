"""The one exception for input that the user can fix."""

from collections.abc import Mapping


class InputError(ValueError):
    """A bad file, folder or option. The message names it and the cause, in one line."""


def choose[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists the choices."""
    if name not in known:
        raise InputError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    return known[name]
