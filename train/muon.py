"""The optimizer and schedule for short runs of a convolutional network."""

from typing import Any

import jax
import numpy as np
import optax


def hold_then_fall(peak: float, steps: int) -> optax.Schedule:
    """Warm up, hold, and fall to zero over the second half. A run can be lengthened until then."""
    return lambda step: (
        peak * jax.numpy.minimum((step + 1) / 100, 1) * jax.numpy.clip(2 - 2 * step / steps, 0, 1)
    )


def muon(rate: optax.Schedule, weight_decay: float = 0.05) -> optax.GradientTransformation:
    """Orthogonalised momentum for kernels, at Adam's step size, and Adam for the rest."""

    def layouts(parameters: Any) -> Any:
        def layout(p: np.ndarray) -> optax.contrib.MuonDimensionNumbers | None:
            return (
                optax.contrib.MuonDimensionNumbers(tuple(range(p.ndim - 1)), p.ndim - 1)
                if p.ndim > 1
                else None
            )

        return jax.tree.map(layout, parameters)

    return optax.contrib.muon(
        rate,
        ns_steps=4,
        beta=0.9,
        weight_decay=weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=layouts,
    )
