"""Accuracy on public data, by the protocols of docs/benchmarks.md."""

import pytest

from bench import cases
from bench.datasets import splits
from bench.small_sets import PUBLISHED, mean_error

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("name", "at_most"), [("g50c", 5.88), ("text", 6.0), ("uspst", 19.08), ("coil20", 18.28)]
)
def test_the_small_sets_come_near_the_published_errors(name, at_most):
    key, params, _ = PUBLISHED[name]
    assert mean_error(splits(name, key), **params) <= at_most


@pytest.mark.parametrize(
    ("size", "objective", "error"),
    [(2000, 139.10, 4.94), (5000, 147.46, 4.54), (11_882, 147.01, 3.28)],
)
def test_cccp_on_mnist_ends_where_universvm_does(size, objective, error):
    task, model = cases.cccp(size)
    model.fit(task.X, task.y)
    assert model.objective_ == pytest.approx(objective, rel=0.01)
    assert task.error(model) <= error + 0.5


def test_switching_on_mnist_is_as_accurate_as_svmlight():
    task, model = cases.switch(5000)
    assert task.error(model.fit(task.X, task.y)) <= 4.23 + 0.5
