"""A complete new swarm: each particle follows the better of its two neighbours on a ring.

lomt compare shape:box --optimizers pso,examples/my_swarm.py:make
"""

from typing import ClassVar

import jax
import jax.numpy as jnp

from lomt_jax import optim


@optim.optimizer
class RingSwarm:
    particles: int = optim.static(20)  # decides shapes, so it is static
    inertia: float = 0.5  # traced: a sweep over it compiles once
    pull: float = 1.5
    sweep: ClassVar = {"inertia": (0.2, 0.35, 0.5, 0.6, 0.7)}  # what `lomt compare` tries

    def init(self, key, evaluate, space):
        return optim.Swarm.at_rest(key, evaluate, space, self.particles)

    def step(self, key, swarm, evaluate, progress):
        best = swarm.personal
        left, right = (jax.tree.map(lambda a, k=k: jnp.roll(a, k, 0), best) for k in (1, -1))
        guide = best.improved_by(left).improved_by(right)
        velocity = self.inertia * swarm.velocity + swarm.pull(key, best.x, self.pull, self.pull, guide.x)
        return swarm.move(key, velocity, evaluate), {"speed": jnp.abs(velocity).mean()}


def make():
    return RingSwarm()
