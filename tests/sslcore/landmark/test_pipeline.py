import numpy as np
from numpy.testing import assert_array_equal

from sslcore._base.shards import Blocks
from sslcore.landmark import pipeline
from sslcore.landmark.pipeline import LandmarkSettings, fit_landmark_tsvm
from sslcore.supervision.labels import Labels
from tests.problems import touching


def test_given_votes_replace_the_graph_and_steer_the_fit(monkeypatch):
    monkeypatch.delattr(pipeline, "KnnGraph")
    X, y, truth = touching(3, 240)
    rows, labels = Blocks.of(X, 50), Labels(np.arange(3), y, np.full(3, 1 / 3), True)
    settings = LandmarkSettings(n_landmarks=40, graph_weight=100)
    for voted in (truth, (truth + 1) % 3):
        rng = np.random.default_rng(0)
        fit = fit_landmark_tsvm(rows, labels, settings, rng, votes=np.eye(3)[voted])
        assert np.mean(fit.classes == voted) > 0.5
        assert_array_equal(fit.classes, fit.predictor.classes(rows))
        assert_array_equal(fit.classes, fit.predictor.scores(rows).argmax(axis=1))
