"""`sslkit predict` applies a saved model to a file."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sslkit._base.files import replacing
from sslkit.cli.classes import Classes, key_of, mark_in
from sslkit.cli.method import judge
from sslkit.cli.output import check_targets, earlier_results, write_rows
from sslkit.cli.report import tally, wrapped
from sslkit.cli.sheet import protect_answers
from sslkit.cli.source import Source
from sslkit.cli.sparse_files import LABEL, SparseFile
from sslkit.cli.table_files import read_table
from sslkit.persistence import load
from sslkit.tables import FileModel
from sslkit.tables.model import columns_read, own_encoder
from sslkit.tables.table import Table, listed
from sslkit.tables.typed import starts_with_day


def predict(options: Namespace) -> str:
    """Predict the file's rows and return the report. The output is written whole or not at all."""
    sources = [options.file, options.model, *filter(None, [options.label_file])]
    check_targets([options.output], sources)
    protect_answers([options.output], LABEL, options.encoding)
    with replacing(options.output) as out:
        saved = load(options.model)
        model = saved if isinstance(saved, FileModel) else _from_python(saved, options.model)
        source = Source.of(options.file, options.encoding)
        table, X = _rows(model, source, options, knows_dates=model is saved)
        results = judge(model.estimator, X)
        notes = [tally(results[0])]
        if table.has(model.label):
            cells = table.cells(table.find(model.label))
            answers = Classes.of(
                cells, mark_in(cells, options.unlabeled, is_sparse=not model.columns)
            )
            notes += _errors(answers, results[0], model.estimator.classes_)
        write_rows(out, options.output, table, results, with_mark=source.has_mark)
    return wrapped(notes)


def _from_python(model: Any, path: str) -> FileModel:
    """Wrap a model that was saved from Python. It takes columns by name, if it has names."""
    if not hasattr(model, "class_prior_"):
        check_is_fitted(model, msg=f"{path} holds a model that was never fitted.")
        raise ValueError(f"{path} holds a {type(model).__name__}, which is no classifier.")
    if encoder := own_encoder(model):
        return FileModel(model, columns_read(encoder), LABEL)
    return FileModel(model, list(getattr(model, "feature_names_in_", [])), LABEL)


def _rows(
    model: FileModel, source: Source, options: Namespace, *, knows_dates: bool
) -> tuple[Table, Any]:
    if model.columns:
        if source.is_sparse_text or options.label_file:
            raise ValueError("The model takes a table's columns, not rows of index:value.")
        table = read_table(source, model.columns, options.decimal)
        earlier_results(table, options.replace)
        if not knows_dates and (reader := model._reader):
            dates = [name for name in model.columns if reader.kinds_[name] == "date"]
            day_first = [name for name in dates if starts_with_day(table, table.find(name))]
            model = replace(model, day_first=day_first)
        return table, model._rows_of(table)
    if source.is_named_table:
        raise ValueError(
            "The model has no names for its columns, so it takes no table. Fit it on a DataFrame, "
            "or with sslkit label on a table."
        )
    sparse = SparseFile.of(source, options.label_file, options.encoding)
    first = sparse.first_index if model.first_index is None else model.first_index
    return sparse.table, sparse.columns(first, model.estimator.n_features_in_)


def _errors(answers: Classes, guesses: NDArray[Any], classes: NDArray[Any]) -> Iterator[str]:
    own = {key_of(str(name)): name for name in classes.tolist()}
    known = {name: own[key_of(name)] for name in answers.counts if key_of(name) in own}
    pairs = zip(answers.y.tolist(), guesses.tolist(), strict=True)
    if wrong := [known[answer] != guess for answer, guess in pairs if answer in known]:
        counts = f"{sum(wrong):,} of {len(wrong):,}"
        yield f"Error on the rows with a label: {sum(wrong) / len(wrong):.2%}, {counts}."
    if others := sorted(answers.counts.keys() - known):
        n_rows = sum(answers.counts[name] for name in others)
        yield f"Not counted: {n_rows:,} rows whose label is not the model's, {listed(others)}."
