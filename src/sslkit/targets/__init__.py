"""The default for other targets than one class a row."""

from sslkit.targets.multilabel import MultiLabelClassifier
from sslkit.targets.regressor import SemiSupervisedRegressor

__all__ = ["MultiLabelClassifier", "SemiSupervisedRegressor"]
