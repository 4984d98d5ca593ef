import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import save_file
from scipy import signal

from lomt_jax import InputError, weights
from lomt_jax.detect.east.network import East
from lomt_jax.detect.icmn import Icmn
from lomt_jax.nn import winograd
from lomt_jax.nn.predictor import Predictor
from lomt_jax.nn.resnet import BACKBONES, ResNet
from lomt_jax.nn.word_net import WordNet
from lomt_jax.recognize.char_net import CharNet


def test_winograd_equals_a_plain_convolution_with_its_gradients():
    rng = np.random.default_rng(0)
    x, kernel = (
        rng.normal(size=(2, 7, 10, 5)).astype(np.float32),
        rng.normal(size=(3, 3, 5, 4)).astype(np.float32),
    )

    def plain(x, kernel):
        return jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    expected = sum(signal.correlate2d(x[1, ..., c], kernel[..., c, 2], "same") for c in range(5))
    np.testing.assert_allclose(jax.jit(winograd.convolve)(x, kernel)[1, ..., 2], expected, atol=1e-3)
    ours, theirs = (
        jax.jit(jax.grad(lambda *a, f=f: jnp.sin(f(*a)).sum(), (0, 1)))(x, kernel)
        for f in (winograd.convolve, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=5e-3), ours, theirs)


@pytest.mark.parametrize(
    ("name", "published", "classifier"),
    [("resnet18", 11_689_512, 513_000), ("resnet50", 25_557_032, 2_049_000)],
)
def test_resnets_have_their_published_sizes(name, published, classifier):
    network = nnx.eval_shape(lambda: ResNet(BACKBONES[name], nnx.Rngs(0)))
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network))) == published - classifier


def test_east_on_resnet50_has_maps_of_the_right_sizes():
    graph, state = nnx.split(nnx.eval_shape(lambda: East("resnet50", rngs=nnx.Rngs(0))))
    output = jax.eval_shape(lambda s: nnx.merge(graph, s)(np.zeros((1, 64, 96, 3), np.uint8)), state)
    assert [part.shape for part in output] == [(1, 32, 48), (1, 32, 48), (1, 16, 24, 4), (1, 16, 24)]


def test_every_weight_of_an_east_with_bottlenecks_moves_its_output(monkeypatch):
    monkeypatch.setitem(
        BACKBONES, "small", replace(BACKBONES["resnet50"], blocks=(1, 1, 1, 1), widths=(16, 16, 32, 32))
    )
    rng, (graph, shapes) = (
        np.random.default_rng(0),
        nnx.split(nnx.eval_shape(lambda: East("small", 8, 8, rngs=nnx.Rngs(0)))),
    )
    state = jax.tree.map(lambda leaf: rng.normal(0.5 * (leaf.ndim == 1), 0.1, leaf.shape), shapes)
    images = rng.integers(0, 256, (1, 64, 64, 3), np.uint8)
    gradients = jax.jit(jax.grad(lambda s: sum(p.mean() for p in nnx.merge(graph, s)(images))))(state)
    assert all(0 < np.abs(leaf).max() < np.inf for leaf in jax.tree.leaves(gradients))


def test_a_predictor_equals_the_plain_network_on_inputs_of_mixed_shapes(stored, with_winograd):
    network = weights.load(WordNet, stored / "words-1.safetensors")
    assert network.alphabet.endswith("xyz'-.,&:/!?") and len(network.alphabet) == 71  # format 1 stored none
    strips = [
        np.random.default_rng(k).integers(0, 256, (32, width), np.uint8)
        for k, width in enumerate((8, 16, 8, 8))
    ]
    for strip, found in zip(strips, Predictor(network, jnp.negative, 2 * 32 * 8, 1)(strips)):
        np.testing.assert_allclose(found, -jax.jit(lambda x: network(x))(strip[None])[0], atol=1e-4)


def test_the_papers_small_networks_have_its_sizes():
    def shapes(module):
        return sorted(leaf.shape for leaf in jax.tree.leaves(nnx.state(module)))

    assert shapes(CharNet(rngs=nnx.Rngs(0))) == [(10, 43), (36, 10)]
    assert shapes(Icmn(rngs=nnx.Rngs(0))) == [(30,), (48,), (48, 30), (56, 48)]


def test_version_1_of_the_weights_format_opens(tmp_path):
    tensors = {
        "hidden.kernel": np.full((36, 2), 0.5, np.float16),
        "output.kernel": np.ones((2, 43), np.float16),
    }
    header = {"version": 1, "model": "CharNet", "config": {"hog": "paper", "hidden": 2}}
    save_file(tensors, tmp_path / "weights.safetensors", {"lomt_jax": json.dumps(header)})
    assert weights.load(CharNet, tmp_path)(np.zeros((1, 36)))[0, 0] == pytest.approx(1 / (1 + np.exp(-1)))
    save_file(
        tensors,
        tmp_path / "weights.safetensors",
        {"lomt_jax": json.dumps({**header, "version": weights.FORMAT_VERSION + 1})},
    )
    with pytest.raises(InputError, match="newer"):
        weights.load(CharNet, tmp_path)


def test_wrong_or_damaged_weights_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="holds Icmn weights, not East"):
        weights.load(East, weights.shipped("icmn-lines"))
    (tmp_path / "cut.safetensors").write_bytes(weights.shipped("icmn-lines").read_bytes()[:-10])
    with pytest.raises(InputError, match=r"cut\.safetensors: cannot read"):
        weights.load(Icmn, tmp_path / "cut.safetensors")


@pytest.mark.parametrize(
    ("header", "value", "cause"),
    [
        ("{", 1, "cannot read"),
        ({"config": {"layers": 3}}, 1, "architecture"),
        ({"config": {"hog": "other"}}, 1, "architecture"),
        ({"config": {"hidden": 3}}, 1, "do not fit"),
        ({}, np.nan, "not finite"),
    ],
)
def test_weights_that_cannot_be_right_are_refused(tmp_path, header, value, cause):
    tensors = {"hidden.kernel": np.full((36, 10), value, np.float16), "output.kernel": np.ones((10, 43))}
    if isinstance(header, dict):
        header = json.dumps({"version": 1, "model": "CharNet", "config": {}, **header})
    save_file(tensors, tmp_path / "weights.safetensors", {"lomt_jax": header})
    with pytest.raises(InputError, match=rf"weights\.safetensors: .*{cause}"):
        weights.load(CharNet, tmp_path)


def test_shipped_weights_stay_small():
    sizes = [path.stat().st_size for path in weights.shipped("east").parent.glob("*.safetensors")]
    assert len(sizes) == 6 and max(sizes) < 15e6 and sum(sizes) < 30e6
