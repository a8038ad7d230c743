import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy import sparse
from sklearn.datasets import load_digits, make_friedman1
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer, SGDOptimizer
from threadpoolctl import threadpool_info, threadpool_limits

from dialin.errors import InvalidData, InvalidSpace, TrialFailed, TrialStopped
from dialin.wire.space import check_space, configuration
from dialin_models.networks import cnn, mlp
from dialin_models.networks.network import Ends, Network
from dialin_models.networks.optimizer import Optimizer
from dialin_models.networks.settings import Architecture, Recipe
from dialin_models.protocols import Shape, State, Training


def fold(x, y, classes=0, image=None):
    return Training(x, y, classes, np.arange(0, len(y), 10), image)


def first_start(family, shape):
    return family.fixed(shape) | family.starts(shape)[0]


def weights(model):
    return [layer.incoming for layer in Network(model.design, model.ends, model.parameters).weighted]


@pytest.fixture(scope="module")
def digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    x, y = ((x - x.mean()) / x.std()).astype(np.float32)[order], y[order]
    x.flags.writeable = False
    return fold(x[:1200], y[:1200], 10, (8, 8, 1)), x[1200:], y[1200:]


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    return fold(rng.normal(size=(200, 10)), rng.normal(size=200))


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_updates_agree_with_scikit_learn_and_spare_biases_from_penalties(name):
    rng = np.random.default_rng(0)
    network = Network(Architecture(units=7), Ends((5,), 2))
    network.parameters[:] = rng.normal(size=network.parameters.size)
    ours = Optimizer(network, Recipe(optimizer=name, learning_rate=0.01, l2=0.3, l1=0.1), total_steps=20)
    expected = network.parameters.astype(float)
    theirs = (
        AdamOptimizer([expected], 0.01) if name == "adam" else SGDOptimizer([expected], 0.01, nesterov=False)
    )
    is_weight = np.arange(expected.size) < 5 * 7 + 7 * 2
    for _ in range(20):
        network.gradient[:] = rng.normal(size=expected.size)
        theirs.update_params(
            [expected], [network.gradient + is_weight * (0.3 * expected + 0.1 * np.sign(expected))]
        )
        ours.step()
    np.testing.assert_allclose(network.parameters, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("schedule", "halfway"), [("constant", 1), ("cosine", 0.5), ("exponential", 0.1), ("plateau", 0.3)]
)
def test_schedules_lower_the_learning_rate(schedule, halfway):
    network = Network(Architecture(), Ends((2,), 1))
    optimizer = Optimizer(network, Recipe(learning_rate=1, schedule=schedule), total_steps=10)
    assert optimizer.rate == 1
    for _ in range(5):
        optimizer.step()
    optimizer.note_plateau()
    assert optimizer.rate == pytest.approx(halfway)


def test_nothing_decays_into_denormal_numbers():
    network = Network(Architecture(units=4), Ends((3,), 1))
    network.randomize(np.random.default_rng(0))
    optimizer = Optimizer(network, Recipe(l2=1, learning_rate=0.01), total_steps=1)
    for _ in range(3000):
        optimizer.step()
        for values in map(np.abs, (network.parameters, optimizer._first, optimizer._second)):
            assert not ((values > 0) & (values < np.finfo(np.float32).tiny)).any()
    assert np.abs(network.parameters).max() < 1e-10


@pytest.mark.parametrize("family", [mlp, cnn])
def test_the_first_default_configuration_reads_digits(family, digits):
    data, x, y = digits
    model = family.fit(data, first_start(family, Shape(1200, 64, 10, image=(8, 8, 1))), 0, None)
    probabilities = model.predict(x)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.96


def test_regression_works_in_the_targets_own_units():
    x, y = make_friedman1(3000, noise=0, random_state=0)
    x, y = np.asfortranarray((x - 0.5) * 12**0.5), 1e9 + 1e4 * y
    losses = []
    params = first_start(mlp, Shape(2000, 10, 0))
    model = mlp.fit(
        fold(x[:2000], y[:2000]), params, 0, lambda _, __, metrics: losses.append(metrics["train_loss"])
    )
    error = np.mean((model.predict(x[2000:]) - y[2000:]) ** 2)
    assert error < 0.02 * y.var()
    assert 0.2 < losses[-1] / error < 2


def test_sparse_features_train_as_dense_ones_do():
    rng = np.random.default_rng(0)
    x = sparse.random_array((1500, 100), density=0.1, format="csr", rng=rng)
    y = (x @ rng.normal(size=100) > 0).astype(int)
    params = first_start(mlp, Shape(1000, 100, 2, sparse=True))
    model = mlp.fit(fold(x[:1000], y[:1000], 2), params, 0, None)
    assert (model.predict(x[1000:]).argmax(axis=1) == y[1000:]).mean() > 0.88


def test_a_sparse_feature_pays_the_penalties_of_the_steps_that_it_sat_out():
    network = Network(Architecture(layers=0), Ends((2,), 1, sparse=True))
    network.parameters[:] = 1
    optimizer = Optimizer(network, Recipe(optimizer="sgd", momentum=0, learning_rate=1, l2=0.01), 4)
    for row, expected in [([1, 0], [0.99, 1]), ([1, 0], [0.99**2, 1]), ([0, 1], [0.99**2, 0.97])]:
        network.backward(0 * network.forward(sparse.csr_array([row], dtype=np.float32)))
        optimizer.step()
        np.testing.assert_allclose(network.parameters, [*expected, 1], rtol=1e-6)


def test_early_stopping_restores_the_best_epoch(noise):
    x, y = noise.x[noise.stopping], noise.y[noise.stopping]
    losses = []
    params = {"units": 64, "learning_rate": 0.01, "patience": 5}
    model = mlp.fit(noise, params, 0, lambda _, now, __: losses.append(np.mean((now.predict(x) - y) ** 2)))
    assert len(losses) == np.argmin(losses) + 1 + 5
    assert np.mean((model.predict(x) - y) ** 2) == min(losses)


def test_held_out_rows_are_trained_on_only_without_early_stopping(noise):
    x = noise.x.copy()
    x[noise.stopping] += 1
    for patience, same in [(5, True), (0, False)]:
        a, b = (
            mlp.fit(fold(rows, noise.y), {"epochs": 1, "patience": patience}, 0, None)
            for rows in (x, noise.x)
        )
        assert np.array_equal(a.parameters, b.parameters) == same


@pytest.mark.parametrize(
    "defence", [{"l2": 0.1}, {"l1": 0.02}, {"max_norm": 0.3}, {"dropout": 0.8}, {"input_dropout": 0.6}]
)
def test_each_defence_keeps_a_network_from_memorizing_noise(defence, noise):
    def unexplained(settings):
        model = mlp.fit(
            noise, {"layers": 2, "learning_rate": 0.01, "patience": 0, "epochs": 60} | settings, 0, None
        )
        return np.mean((model.predict(noise.x) - noise.y) ** 2) / noise.y.var()

    assert unexplained({}) < 0.05
    assert unexplained(defence) > 0.5


@pytest.mark.parametrize("kind", ["dense", "sparse", "convolution"])
def test_max_norm_holds_for_every_unit_after_every_epoch(kind, digits):
    data = digits[0] if kind != "sparse" else fold(sparse.csr_array(digits[0].x), digits[0].y, 10)
    norms = []

    def check(epoch, model, metrics):
        norms.extend(np.linalg.norm(layer, axis=1).max() for layer in weights(model))

    mlp.fit(
        data,
        {"max_norm": 0.4, "epochs": 2, "learning_rate": 0.01, "blocks": int(kind == "convolution")},
        0,
        check,
    )
    assert max(norms) < 0.4001
    assert min(norms) > 0.39


def test_a_diverged_run_fails_within_its_first_epoch(noise):
    epochs = []
    with pytest.raises(TrialFailed, match=r"diverged.*Lower learning_rate"):
        mlp.fit(
            noise,
            {"optimizer": "sgd", "learning_rate": 30, "batch_size": 8},
            0,
            lambda *args: epochs.append(args),
        )
    assert not epochs


def test_a_small_network_trains_on_one_thread_and_gives_the_others_back(noise):
    def threads():
        return sorted(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    during = []
    with threadpool_limits(2):
        before = threads()
        mlp.fit(noise, {"epochs": 1}, 0, lambda *_: during.extend(threads()))
        assert threads() == before
    assert min(during) == 1


def test_a_pruned_trial_ends_training(noise):
    def prune(epoch, model, metrics):
        if epoch == 2:
            raise TrialStopped

    with pytest.raises(TrialStopped):
        mlp.fit(noise, {}, 0, prune)


def test_the_same_seed_gives_the_same_model_whether_or_not_it_is_watched(digits):
    data, x, _ = digits
    params = {"blocks": 1, "epochs": 2, "dropout": 0.3, "rotation": 10}
    watched = cnn.fit(data, params, 5, lambda _, model, __: model.predict(x))
    assert np.array_equal(watched.parameters, cnn.fit(data, params, 5, None).parameters)
    assert not np.array_equal(watched.parameters, cnn.fit(data, params, 6, None).parameters)


def test_a_stored_model_predicts_the_same_in_a_fresh_process_without_numba(digits, tmp_path):
    data, x, _ = digits
    model = cnn.fit(data, {"blocks": 2, "epochs": 1, "dropout": 0.3, "shift": 0.1}, 0, None)
    save_file(model.state().arrays | {"x": x, "expected": model.predict(x)}, tmp_path / "arrays")
    script = """
import json, sys, numpy, safetensors.numpy
from dialin_models import protocols, registry
arrays = safetensors.numpy.load_file(sys.argv[1])
model = registry.family("cnn").restore(protocols.State(arrays, json.loads(sys.argv[2])))
numpy.testing.assert_allclose(model.predict(arrays["x"]), arrays["expected"], atol=1e-6)
assert "numba" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "arrays", json.dumps(model.state().meta)], check=True
    )


def test_the_stored_layout_is_weights_by_unit_and_then_biases():
    meta = {"design": {"units": 2}, "inputs": [2], "outputs": 1, "sparse": False, "target": [100, 10]}
    parameters = np.array([1, 2, -3, -4, 5, 6, 0.5, 0.25, 7], np.float32)
    assert mlp.restore(State({"parameters": parameters}, meta)).predict(
        np.array([[1.0, 2.0]])
    ) == 100 + 10 * (5 * 5.5 + 7)


def test_weights_that_do_not_fit_the_stored_layers_are_refused(noise):
    state = mlp.fit(noise, {"epochs": 1}, 0, None).state()
    with pytest.raises(InvalidData, match="damaged"):
        mlp.restore(State({"parameters": state.arrays["parameters"][1:]}, state.meta))


def test_kernels_run_where_no_cache_can_be_written():
    script = """
import numpy
from dialin_models.compiled import Compiled
assert Compiled(lambda x: x[0] + 1)(numpy.ones(1)) == 2  # code without a file has no place for a cache
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_few_rows_with_a_constant_target_still_give_a_model(rows):
    model = mlp.fit(fold(np.zeros((rows, 1)), np.full(rows, 3.0)), {"epochs": 3}, 0, None)
    assert model.predict(np.zeros((2, 1))) == pytest.approx(3)
    assert model.predict(np.zeros((0, 1))).shape == (0,)


def test_settings_that_cannot_work_are_named(noise):
    with pytest.raises(InvalidSpace, match=r"dropout: .*less than 1"):
        mlp.fit(noise, {"dropout": 1.0}, 0, None)
    with pytest.raises(InvalidData, match="cnn needs images"):
        cnn.space(Shape(100, 10, 2))


@pytest.mark.parametrize("rows", [3, 400, 5000, 10**6])
@pytest.mark.parametrize("image", [(1, 1, 1), (8, 8, 1), (28, 28, 1), (5, 40, 4), (64, 64, 3)])
@pytest.mark.parametrize("family", [mlp, cnn])
def test_starting_points_lie_in_the_default_space(family, image, rows):
    shape = Shape(rows, int(np.prod(image)), 2, image=image)
    space = check_space(family.space(shape))
    assert not space.keys() & family.fixed(shape).keys()
    assert {"l1", "max_norm", "optimizer", "epochs", "flip"} <= family.fixed(shape).keys()
    assert family.fixed(shape)["flip"] is False
    for start in family.starts(shape):
        assert configuration(space, start) == start
