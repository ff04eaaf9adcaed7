"""The estimator that the options ask for, and the confidence of its predictions."""

import ast
import inspect
import sys
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

import sslkit
from sslcore._base.types import Floats, Mask, Matrix
from sslcore.ensemble.assessment import decide
from sslkit._base.estimator import BaseSemiSupervised
from sslkit._base.nesting import scores_of
from sslkit.cli.classes import Classes

METHODS = {
    name.lower(): kind
    for name in sslkit.__all__
    if inspect.isclass(kind := getattr(sslkit, name))
    and issubclass(kind, BaseSemiSupervised)
    and "estimator" not in inspect.signature(kind).parameters
}
OPTIONS = {"class_prior": "--prior", "unlabeled": "--unlabeled", "random_state": "--seed"}
# These take Python's objects, or matter only in a process that goes on after the fit.
PYTHON_ONLY = "estimators", "encoder", "graph", "warm_start", "verbose"
BLOCK_ROWS = 100_000
SHARPNESS = 2  # A row on the margin of two classes, |f| = 1, then has the confidence 0.88.


def estimator_for(options: Namespace) -> Any:
    """Return the estimator with its parameters checked, so that a slip shows before a long read."""
    name = options.method or "SemiSupervisedClassifier"
    if name.lower() not in METHODS:
        names = ", ".join(kind.__name__ for kind in METHODS.values())
        raise ValueError(f"--method {name} is unknown. It takes {names}.")
    estimator = METHODS[name.lower()](**settings_for(options))
    known = [key for key in estimator.get_params() if key not in (*OPTIONS, *PYTHON_ONLY)]
    for key, text in _pairs("--set", options.set):
        if key not in known:
            cure = (
                f"Use {OPTIONS[key]}" if key in OPTIONS else f"It has {', '.join(known) or 'none'}"
            )
            name = type(estimator).__name__
            raise ValueError(f"--set: here {name} has no parameter {key!r}. {cure}.")
        estimator.set_params(**{key: _value(text)})
    estimator._check_params()
    return estimator


def settings_for(options: Namespace) -> dict[str, Any]:
    """Return the parameters that the command gives to every estimator."""
    if not 0 <= options.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}.")
    verbose = sys.stderr.isatty() and not options.quiet
    return {"random_state": options.seed, "verbose": verbose, "unlabeled": None}


def prior_from(words: list[str] | None, classes: Classes) -> Any:
    """Return the `class_prior` that the words of --prior stand for.

    Each word is CLASS=SHARE, or several with commas. One class may be left to take the rest.
    """
    if words is None or words in (["uniform"], ["estimate"]):
        return words and words[0]
    if len(words) == 1 and all("=" in word for word in words[0].split(",")):
        words = words[0].split(",")
    shares = {classes.named(name): _value(share) for name, share in _pairs("--prior", words)}
    if not all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares.values()):
        raise ValueError("--prior takes shares from 0 to 1, such as spam=0.13.")
    if len(rest := classes.counts.keys() - shares) == 1:
        shares[rest.pop()] = max(1 - sum(shares.values()), 0)
    return shares


def judge(model: Any, X: Any) -> tuple[NDArray[Any], Floats]:
    """Return the class and confidence of each row of X (n, d), by probability or else by margin."""

    def chances_of(rows: Matrix) -> Floats:
        if hasattr(model, "predict_proba"):
            return model.predict_proba(rows)
        return softmax(SHARPNESS * scores_of(model, rows), axis=1)

    starts = range(0, X.shape[0], BLOCK_ROWS)
    return _best(model, np.vstack([chances_of(X[at : at + BLOCK_ROWS]) for at in starts]))


def fill_in(model: Any, X: Any, y: NDArray[Any], pool: Mask) -> tuple[NDArray[Any], Floats]:
    """Return the class and confidence of each training row. A given label has confidence 1."""
    known = getattr(model, "label_distributions_", None)
    guesses, confidences = judge(model, X) if known is None else _best(model, known)
    return np.where(pool, guesses, y), np.where(pool, confidences, 1)


def _best(model: Any, chances: Floats) -> tuple[NDArray[Any], Floats]:
    codes = decide(chances, getattr(model, "_costs", None))
    return model.classes_[codes], chances[np.arange(len(codes)), codes]


def _pairs(option: str, words: list[str]) -> list[tuple[str, str]]:
    if wrong := [word for word in words if "=" not in word]:
        raise ValueError(f"{option} takes NAME=VALUE, got {wrong[0]!r}.")
    return [(name, value) for name, _, value in (word.rpartition("=") for word in words)]


def _value(text: str) -> Any:
    """Return the Python literal that the text spells, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
