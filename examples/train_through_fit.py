"""Train a map through the fit: the only loss is how far the fitted polygon lies from the wanted one.

python examples/train_through_fit.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lomt_jax import optim
from lomt_jax.detect.any_map import Windows
from lomt_jax.detect.shape_fit import fit_shapes
from lomt_jax.geometry.outlines import from_quadrilateral
from lomt_jax.geometry.polygons import box_corners

# A soft-edged word, where a network's output would stand, and a label that is larger and lower.
y, x = np.mgrid[:64, :160] + 0.5
logits = jnp.asarray(np.minimum(12 - abs(y - 32), 55 - abs(x - 80)) / 2)
wanted = from_quadrilateral(box_corners(23, 21, 138, 46))
windows = Windows.around(jax.nn.sigmoid(logits))


def loss(offsets):
    # A coarse grid keeps the map smooth. Free pixels would grow a ridge, and with it a second optimum.
    patches = windows.sample(jax.nn.sigmoid(logits + jax.image.resize(offsets, logits.shape, "linear")))
    fit = fit_shapes(jax.random.key(0), patches, optim.pso(inertia=0.5), settle=True)
    return jnp.mean(jnp.sum((fit.polygons[0] - wanted) ** 2, -1))


adam, slope_of = optax.adam(0.05), jax.jit(jax.value_and_grad(loss))
offsets = jnp.zeros((8, 20))
state, errors = adam.init(offsets), []
for _ in range(40):
    error, slope = slope_of(offsets)
    update, state = adam.update(slope, state)
    offsets += update
    errors.append(float(error) ** 0.5)
print(f"the vertices were {errors[0]:.2f} pixels off, and now are {errors[-1]:.2f}")
