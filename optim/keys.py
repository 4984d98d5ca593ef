"""A cheap generator behind ordinary `jax.random` keys.

Threefry takes most of a swarm's step on a CPU. This hashes a counter with four multiplications and
fuses with the arithmetic that uses it. It is for search, not for cryptography.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, PRNGKeyArray, UInt32

Words = UInt32[Array, "2"]
_SPLIT, _FOLD = np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)  # keep the three uses of a key apart


def _mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's finalizer."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _hash(words: Words, shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    counter = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return _mix(_mix(counter + words[0]) ^ words[1])


def _random_bits(words: Words, width: int, shape: tuple[int, ...]) -> Array:
    if width == 64:
        high, low = _hash(words, (2, *shape)).astype(jnp.uint64)
        return high << 32 | low
    return _hash(words, shape).astype(f"uint{width}")


def _split(words: Words, shape: tuple[int, ...]) -> UInt32[Array, "... 2"]:
    return _hash(words ^ _SPLIT, (*shape, 2))


def _fold_in(words: Words, data: Array | int) -> Words:
    return _hash(words ^ _FOLD ^ _mix(jnp.asarray(data, jnp.uint32)), (2,))


def _seed(seed: Array) -> Words:
    return _fold_in(jnp.zeros(2, jnp.uint32), seed)


_GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=_seed,
    split=_split,
    random_bits=_random_bits,
    fold_in=_fold_in,
    name="lomt",
    tag="lomt",
)


def words_of(key: PRNGKeyArray) -> Words:
    """Any kind of JAX key, as a plain array that a checkpoint can hold."""
    words = jnp.zeros(2, jnp.uint32)
    for word in jax.random.key_data(key):
        words = _fold_in(words, word)
    return words


def key_at(words: Words, index: Array | int) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.wrap_key_data(words, impl=_GENERATOR), index)
