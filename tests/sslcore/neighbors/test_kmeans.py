import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

from sslcore.neighbors import kmeans
from tests.problems import touching


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_centres_are_lloyds_from_the_same_start(form, monkeypatch):
    X = touching()[0]
    found = sp.csr_array(kmeans.centres_of(form(X), 20, is_cosine=False, seed=0)).toarray()
    n_steps = kmeans.N_STEPS
    monkeypatch.setattr(kmeans, "N_STEPS", 0)
    start = kmeans.centres_of(X, 20, is_cosine=False, seed=0)
    assert_allclose(found, KMeans(20, init=start, max_iter=n_steps, tol=0).fit(X).cluster_centers_)


def test_under_the_cosine_a_centre_is_the_mean_direction():
    X = np.array([[100.0, 0], [0.6, 0.8], [0, 0]])
    assert_allclose(kmeans.centres_of(X, 1, is_cosine=True, seed=0), [[0.8, 0.4]])
