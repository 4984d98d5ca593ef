"""A small convolutional network that reads a level strip under CTC."""

import math
import unicodedata
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8

from lomt_jax.data.alphabet import DEFAULT_ALPHABET
from lomt_jax.data.images import Grey
from lomt_jax.nn.layers import Conv
from lomt_jax.nn.predictor import Predictor

HEIGHT = 32
# A strip is stretched to the nearest of a few widths, so that there is no padding and little compiling.
WIDTHS = (32, 64, 96, 160, 256, 512, 1024)
COLUMNS_AT_ONCE, COLUMNS_ON_ACCELERATOR = 384, 16_384  # of all the strips in a batch
NEW_SYMBOL_HANDICAP = 3.0  # in logits


class WordNet(nnx.Module):
    """Its outputs are CTC's blank, the alphabet, and any letter that is inverted or foreign."""

    def __init__(
        self,
        channels: int = 96,
        features: int = 256,
        alphabet: str = DEFAULT_ALPHABET,
        vocabulary: str = "",
        *,
        rngs: nnx.Rngs,
    ) -> None:
        """`vocabulary` is only kept with the weights, for the decoding."""
        sizes = (("channels", channels), ("features", features))
        self.config = nnx.static((*sizes, ("alphabet", alphabet), ("vocabulary", vocabulary)))
        self.alphabet, self.vocabulary = alphabet, vocabulary
        deep = channels * 4 // 3
        self.stem = Conv(1, channels // 3, 5, 2, rngs=rngs)
        self.reduce = Conv(channels // 3, channels, 3, 2, rngs=rngs)
        self.shallow = nnx.List([Conv(channels, channels, 3, rngs=rngs) for _ in range(2)])
        self.widen = Conv(2 * channels, deep, 1, rngs=rngs)
        self.deep = nnx.List([Conv(deep, deep, 3, rngs=rngs) for _ in range(3)])
        self.columns = nnx.Linear(HEIGHT // 8 * deep, features, rngs=rngs)
        self.context = nnx.List([nnx.Linear(3 * features, features, rngs=rngs) for _ in range(3)])
        self.symbols = nnx.Linear(features, len(alphabet) + 2, rngs=rngs)

    def with_symbols(self, alphabet: str, vocabulary: str) -> WordNet:
        """A copy to train on. A new symbol starts unlikely, and as its plain letter if it has one."""
        sizes: dict[str, Any] = {**dict(self.config), "alphabet": alphabet, "vocabulary": vocabulary}
        copy, state = WordNet(**sizes, rngs=nnx.Rngs(0)), nnx.state(self)
        del state["symbols"]
        nnx.update(copy, state)
        plain = (c if c in self.alphabet else unicodedata.normalize("NFD", c)[0] for c in alphabet)
        sources = np.array([0, *(1 + self.alphabet.find(c) for c in plain), len(self.alphabet) + 1])
        is_new = np.array([False, *(c not in self.alphabet for c in alphabet), False])
        copy.symbols.kernel[...] = self.symbols.kernel[...][:, sources] * ~(is_new & (sources == 0))
        copy.symbols.bias[...] = self.symbols.bias[...][sources] - NEW_SYMBOL_HANDICAP * is_new  # type: ignore[index]
        return copy

    def __call__(self, strips: UInt8[Array, "batch 32 width"]) -> Float[Array, "batch width/4 symbols"]:
        x = strips.astype(jnp.float32)[..., None]
        x = (x - x.mean((1, 2), keepdims=True)) / (x.std((1, 2), keepdims=True) + 2)
        x = nnx.relu(self.reduce(nnx.relu(self.stem(x))))
        for conv in self.shallow:
            x = x + 0.5 * nnx.relu(conv(x))
        x = self.widen(_normalise(jnp.concatenate([x[:, 0::2], x[:, 1::2]], -1)))
        for conv in self.deep:
            x = x + 0.5 * conv(nnx.relu(x))
        x = self.columns(_normalise(nnx.relu(x).transpose(0, 2, 1, 3).reshape(len(x), x.shape[2], -1)))
        for reach, layer in zip((1, 2, 3), self.context):  # dilated convolutions along the text
            padded = jnp.pad(nnx.relu(_normalise(x)), ((0, 0), (reach, reach), (0, 0)))
            x = x + layer(jnp.concatenate([padded[:, k * reach :][:, : x.shape[1]] for k in range(3)], -1))
        return self.symbols(nnx.relu(_normalise(x)))


def _normalise(x: Float[Array, "... channels"]) -> Float[Array, "... channels"]:
    return x * jax.lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-5)


def strip_predictor(network: WordNet) -> Predictor:
    """From strips to the probabilities of each frame."""
    return Predictor(network, nnx.softmax, HEIGHT * COLUMNS_AT_ONCE, HEIGHT * COLUMNS_ON_ACCELERATOR)


def width_for(aspect: float) -> int:
    """Leans to the wider one, most for a squat crop, which may hold a long word seen from the side."""
    wanted = HEIGHT * math.hypot(1.1 * aspect, 1.25)
    return min(WIDTHS, key=lambda width: abs(math.log(width / wanted)))


def fit_strip(crop: Grey, width: int) -> Grey:
    return cv2.resize(
        crop, (width, HEIGHT), interpolation=cv2.INTER_AREA if len(crop) > HEIGHT else cv2.INTER_LINEAR
    )
