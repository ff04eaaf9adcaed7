"""The columns that --votes names, each with the guesses of a rule, a model or a person."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from sslkit_app.command.classes import USUAL_MARKS, ClassColumn, LabelColumn
from sslkit_app.command.input_file import InputFile
from sslkit_app.command.spellings import MAX_CLASSES, key_of
from sslkit_app.command.vocabulary import Vocabulary

ABSTENTIONS = USUAL_MARKS | {"abstain"}  # Snorkel's is -1.


def read_votes(
    file: InputFile, marker: str | None, known: Vocabulary, labels: LabelColumn
) -> pd.DataFrame | None:
    """Return a column for each source, with the classes spelled as the labels are."""
    if not (file.votes and isinstance(labels, ClassColumn)):
        return None
    classes, columns = {*known.classes, *labels.names}, {}
    for name in file.votes:
        file.table.head.find(name)  # It refuses a name that the file lacks.
        cells = file.labels(name)
        assert cells, "the file has that column"
        gaps = ABSTENTIONS - set(map(key_of, classes)) if marker != "" else set()
        cells = cells.without(cells.where(lambda text, gaps=gaps: key_of(text) in gaps))
        votes = ClassColumn.of(cells, marker, replace(known, classes=sorted(classes)))
        classes |= set() if known.is_closed else set(votes.names)
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"Column {cells.name!r} has over {MAX_CLASSES:,} different votes.")
        codes = pd.Index(names := sorted(classes), object).get_indexer(votes.values)
        if (is_odd := pd.notna(votes.values) & (codes < 0)).any():
            warnings.warn(
                f"{cells.place_of(is_odd)}, which is not one of the classes. Such cells are taken "
                f"as no vote: {np.sum(cells.counts[is_odd]):,}."
            )
        columns[cells.name] = pd.Categorical.from_codes(codes[cells.codes], names)
    return pd.DataFrame(columns)
