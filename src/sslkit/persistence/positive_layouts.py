"""How the classifier for known positives is stored. Its predictor reads x features."""

from sslcore.storage import predictors
from sslcore.storage.schema import Layout, floats, part
from sslkit.persistence.encoder_layouts import ENCODER
from sslkit.positive import PositiveUnlabeledClassifier

POSITIVE_UNLABELED = Layout(
    "PositiveUnlabeledClassifier",
    PositiveUnlabeledClassifier,
    {
        "label_distributions_": floats("rows k"),
        "encoder_": part(ENCODER, shares="d x"),
        "_predictor": part(predictors.BLENDED_PREDICTOR, shares="k d=x"),
    },
    lambda _, sizes: sizes.meet("k", 2),
)

LAYOUTS = (POSITIVE_UNLABELED,)
