import numpy as np
import pytest
from scipy import signal, sparse, special

from dialin.errors import TrialFailed
from dialin_models.networks import kernels
from dialin_models.networks.convolution import Convolution, MaxPool
from dialin_models.networks.layers import Dropout
from dialin_models.networks.network import Ends, Network
from dialin_models.networks.settings import Architecture
from dialin_models.networks.training import loss_and_gradient

IMAGE = Ends((7, 6, 2), 3)
STACKS = {
    "linear": (Architecture(layers=0), Ends((4,), 3)),
    "relu": (Architecture(layers=2, units=5), Ends((4,), 3)),
    "tanh regression": (Architecture(layers=2, units=5, activation="tanh"), Ends((4,), 1)),
    "sigmoid": (Architecture(layers=2, units=5, activation="sigmoid"), Ends((4,), 2)),
    "dropout": (Architecture(layers=2, units=8, dropout=0.4, input_dropout=0.2), Ends((4,), 3)),
    "sparse": (Architecture(units=5, input_dropout=0.3), Ends((12,), 3, sparse=True)),
    "sparse linear": (Architecture(layers=0), Ends((12,), 1, sparse=True)),
    "max pooling": (Architecture(blocks=2, filters=2, units=4, dropout=0.2), IMAGE),
    "average pooling": (Architecture(blocks=2, filters=2, kernel=5, pooling="average", units=4), IMAGE),
    "more blocks than fit": (Architecture(blocks=3, filters=1, activation="tanh", layers=0), IMAGE),
}  # fmt: skip


def alone(layer, dtype=np.float32):
    layer.weights, layer.gradient = np.zeros(layer.shape, dtype), np.zeros(layer.shape, dtype)
    return layer


@pytest.mark.parametrize("name", STACKS)
def test_gradients_match_central_differences(name):
    design, ends = STACKS[name]
    rng = np.random.default_rng(0)
    network = Network(design, ends, dtype=np.float64)
    network.parameters[:] = rng.normal(0, 0.4, network.parameters.size)
    x = rng.normal(size=(5, np.prod(ends.inputs)))
    x = sparse.csr_array(x * (x > 0.7)) if ends.sparse else x
    y = rng.integers(ends.outputs, size=5) if ends.outputs > 1 else rng.normal(size=5)

    def loss():
        scores = network.forward(x, np.random.default_rng(1))  # the same dropout masks each time
        return loss_and_gradient(scores, y, 1.0), scores

    network.backward(loss()[1])
    numeric = np.zeros_like(network.gradient)
    for i, value in enumerate(network.parameters.copy()):
        for sign in (1, -1):
            network.parameters[i] = value + sign * 1e-6
            numeric[i] += sign * loss()[0] / 2e-6
        network.parameters[i] = value
    assert all(np.abs(layer.gradient).max() > 1e-3 for layer in network.weighted)
    np.testing.assert_allclose(network.gradient, numeric, rtol=1e-4, atol=1e-6)


def test_convolution_agrees_with_scipy():
    rng = np.random.default_rng(0)
    layer = alone(Convolution(3, 4, 5))
    layer.weights[:] = rng.normal(size=layer.shape)
    x = rng.normal(size=(9, 6, 3, 2)).astype(np.float32)
    out = layer.forward(x, None)
    filters = layer.weights.reshape(4, 5, 5, 3).transpose(0, 2, 1, 3)
    for f, row in np.ndindex(4, 2):
        expected = sum(signal.correlate2d(x[..., c, row], filters[f, ..., c], "same") for c in range(3))
        np.testing.assert_allclose(out[..., f, row], expected, atol=1e-4)


def test_a_tied_pooling_window_passes_its_gradient_on_once():
    layer = alone(MaxPool())
    layer.forward(np.ones((4, 4, 1, 3), np.float32), None)
    back = layer.backward(np.ones((2, 2, 1, 3), np.float32))
    assert back.sum() == 12
    assert (back[::2, ::2] == 1).all()


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_dropout_keeps_the_expected_activation_and_draws_independent_masks(rate):
    layer, rng = alone(Dropout(rate)), np.random.default_rng(0)
    x = np.full((512, 512), 3, np.float32)
    first, second = layer.forward(x, rng).copy(), layer.forward(x, rng)
    assert (first == 0).mean() == pytest.approx(rate, abs=0.005)
    assert first.mean() == pytest.approx(3, rel=0.02)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01
    assert (layer.forward(x, None) == 3).all()


def test_log_loss_agrees_with_scipy_even_for_extreme_scores():
    scores = np.random.default_rng(0).normal(0, [1, 1, 10, 1000], (3, 4)).astype(np.float32)
    labels = np.array([0, 2, 1, 1])
    logs = special.log_softmax(scores.astype(float), axis=0)
    assert kernels.cross_entropy(scores, labels, 0.5) == pytest.approx(-logs[labels, range(4)].sum())
    np.testing.assert_allclose(scores, 0.5 * (np.exp(logs) - np.eye(3)[:, labels]), atol=1e-6)


def test_a_network_too_large_for_memory_is_refused_before_it_is_built():
    with pytest.raises(TrialFailed, match="parameters, and the limit is"):
        Network(Architecture(layers=3, units=1_000_000), Ends((10,), 2))
