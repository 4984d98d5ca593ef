"""A complete new swarm: each particle follows the better of its two neighbours on a ring.

lomt compare shape --optimizers pso,examples/my_swarm.py:make
"""

import jax
import jax.numpy as jnp

from lomt_jax import optim


@optim.optimizer
class RingSwarm:
    particles: int = optim.static(20)  # decides shapes, so it is static
    inertia: float = 0.5  # traced: a sweep over it compiles once
    pull: float = 1.5

    def init(self, key, evaluate, space):
        x = space.sample(key, self.particles)
        return space, x, jnp.zeros_like(x), optim.Population(x, evaluate(x))

    def step(self, key, state, evaluate, progress):
        space, x, velocity, best = state
        left, right = (jax.tree.map(lambda a, k=k: jnp.roll(a, k, 0), best) for k in (1, -1))
        guide = best.improved_by(left).improved_by(right)
        r1, r2 = jax.random.uniform(key, (2, *x.shape), x.dtype)
        velocity = self.inertia * velocity + self.pull * (r1 * (best.x - x) + r2 * (guide.x - x))
        x = space.clip(x + velocity)
        best = best.improved_by(optim.Population(x, evaluate(x)))
        return (space, x, velocity, best), {"spread": x.std(0).mean()}


def make():
    return RingSwarm()
