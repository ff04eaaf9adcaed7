"""Evaluation and calibration that know which rows are unlabeled."""

from sslkit.model_selection.calibrated import Calibrated
from sslkit.model_selection.comparison import compare
from sslkit.model_selection.curve import plot_learning_curve
from sslkit.model_selection.folds import LabeledKFold

__all__ = ["Calibrated", "LabeledKFold", "compare", "plot_learning_curve"]
