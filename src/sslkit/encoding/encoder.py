"""The one reader of columns, as a scikit-learn transformer."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from numbers import Integral
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from sslcore.base.findings import listing
from sslcore.base.schema import Sizes, length, require, shares, stored
from sslcore.base.types import Indices, Matrix
from sslkit._base.findings import FindingError, FindingWarning
from sslkit._base.fitted import FittedColumns
from sslkit._base.validation import all_or_nothing, check_choice
from sslkit.encoding.changes import note_changes, unfamiliar_shares
from sslkit.encoding.column import Name
from sslkit.encoding.embedding import Embed, choices_in
from sslkit.encoding.kinds import encoders_by_kind
from sslkit.encoding.kinds.base import ColumnEncoder, Feature
from sslkit.encoding.kinds.category import CategoryEncoder, RareCategoryEncoder
from sslkit.encoding.kinds.number import NumberEncoder
from sslkit.encoding.kinds.text import EmbeddingEncoder, TextEncoder
from sslkit.encoding.labels import KnownLabels, labels_in
from sslkit.encoding.reading import read
from sslkit.encoding.selection import LEFT_OUT, kinds_of
from sslkit.encoding.spelling.numbers import ANY, FRACTION
from sslkit.encoding.table import InputTable, ParseOptions

MAX_DENSE_INDICATORS = 1024
HOT = 0.5**0.5  # Two categories then lie 1 apart, as two typical numbers do.
COMMONEST_KINDS = "number", "category", "text", "date"  # A report names them in this order.


def _joins_its_parts(encoder: "TableEncoder", sizes: Sizes) -> None:
    parts, known = encoder._encoders, (*encoders_by_kind(), *LEFT_OUT)
    sizes.meet("x", sum(part.width for part in parts))
    require(len(encoder.kinds_) in (0, sizes["d"]), "its kinds are not those of its columns")
    require(all(kind in known for kind in encoder.kinds_.values()), "a kind is unknown")
    require(encoder._dtype or (len(parts) == 1 and parts[0].kind != "category"), "it has no dtype")
    embeds = any(isinstance(part, EmbeddingEncoder) for part in parts)
    require(encoder.embed is not None or not embeds, "its embed was removed after the fit")


@stored(rule=_joins_its_parts)
class TableEncoder(TransformerMixin, FittedColumns):
    """Turn a table of numbers, categories, dates, texts, images and vectors into numeric features.

    Each column's kind is guessed from its name and values, which may be spelled as in a file:
    "$1,200", "12%", "31.01.2024". Each kind is put on a scale where two typical rows lie about 1
    apart. Gaps are allowed anywhere. Ids, constant columns and those that give the labels away are
    left out. See docs/table.md.

    Parameters
    ----------
    kinds : dict, default=None
        Maps a column's name or position to "number", "category", "text", "image", "date",
        "vector" or "ignore", and overrules the guess.
    embed : callable, str, path or list of them, default=None
        Encodes texts in place of tf-idf, and columns that hold paths of images. It is the name or
        folder of a pretrained model, such as "all-MiniLM-L6-v2" or "facebook/dinov2-small", or a
        function from a list of n texts to an array of shape (n, d). In a list, a column goes to
        the first that reads its kind. A model needs `pip install "sslkit[embed]"`, and its
        vectors are cached on disk: see docs/texts.md.
    image_dir : str or path, default=None
        The folder from which relative paths of images start. By default it is the current one.
    decimal : {".", ",", "either"}, default=None
        The decimal mark of strings such as "1,234". By default it is the one that the other cells
        show. If none does, "1,234" is refused, and with "either" so is "1.234".
    dates : {"day-first", "month-first"}, default=None
        The order in strings such as "03/04/2024". By default it is the one that the other cells
        show, or else month-first, with a warning.

    Attributes
    ----------
    kinds_ : dict
        What each column became, by name or else by position: one of the kinds, "id", "constant"
        or "leak". It is empty for a sparse matrix and for a numeric array of over 4,096 columns.
    units_ : dict
        The unit of each numeric column that has one, such as "kg", "USD" or "%".
    used_columns_ : list
        The columns that `transform` needs.
    scaling_ : str
        How many columns of each kind are used, such as "3 number columns, 1 text column".
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"id": [1, 2, 3], "price": ["$5", None, "$9"], "size": ["S", "L", "S"]})
    >>> encoder = TableEncoder().fit(X)
    >>> encoder.kinds_
    {'id': 'id', 'price': 'number', 'size': 'category'}
    >>> encoder.get_feature_names_out().tolist()
    ['price', 'price is missing', 'size=L', 'size=S']
    """

    kinds_: dict[Name, str]
    _names: Annotated[list[Name] | None, length("d")]
    _encoders: Annotated[list[ColumnEncoder], length("parts+"), shares("d")]
    _usual_shares: dict[int, float] | None  # Of unfamiliar cells in the fit, if that is known.
    _is_sparse: bool
    _dtype: Literal["float32", "float64"] | None  # None hands on the only part as it is.

    def __init__(
        self,
        *,
        kinds: Mapping[Any, str] | None = None,
        embed: Embed | None = None,
        image_dir: str | os.PathLike[str] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> None:
        self.kinds = kinds
        self.embed = embed
        self.image_dir = image_dir
        self.decimal = decimal
        self.dates = dates

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the kind and the encoding of each column of X (n, d).

        With y, as any estimator takes it, columns that give the labels away are left out, and rare
        categories that have labels are told apart.
        """
        with all_or_nothing(self):
            self._fit(read(X), labels_in(y), only_fits=True).warn()
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the features of X (n, d), whose columns are found by name if it has names.

        They are a CSR array if X is sparse or has text or very many categories, and else dense.
        """
        return self._transform(X, are_new=True)

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """Fit to X (n, d) and return its features, reading each column once. y is as in `fit`."""
        return self._fit_transform(X, labels_in(y))

    def parse(self, X: Any) -> tuple[Any, list[FindingWarning]]:
        """Return the used columns of X (n, d) as they are read, and the warnings on their cells.

        In the pandas DataFrame, numbers, dates and vectors have their own types. It has the same
        features as X. The warnings are not issued, and include one for any new category.
        """
        table, columns = self._aligned(read(X)), {}
        for encoder in self._encoders:
            for position in encoder.positions:
                cells = encoder.parse(table, position)
                columns[position] = pd.Series(cells, dtype=cells.dtype, copy=False)
        named = {self._name(position): columns[position] for position in sorted(columns)}
        return pd.DataFrame(named, copy=False), list(table.findings.values())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the name of each feature, which starts with the name of its column."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        names = self._names if input_features is None and self._names else names
        features = (part.describe(at) for part in self._encoders for at in range(part.width))
        return np.array([f"{names[position]}{suffix}" for position, suffix, _ in features], object)

    @property
    def units_(self) -> dict[Name, str]:
        return {
            self._name(position): unit
            for encoder in self._encoders
            if isinstance(encoder, NumberEncoder)
            for position, unit in encoder.units.items()
            if unit not in ("", FRACTION, ANY)
        }

    @property
    def used_columns_(self) -> list[Name]:
        return [self._name(position) for position in self._needed.tolist()]

    @property
    def scaling_(self) -> str:
        counts = Counter(self.kinds_.values()) or Counter(number=self.n_features_in_)
        kinds = dict.fromkeys([*COMMONEST_KINDS, *encoders_by_kind()])
        return ", ".join(
            f"{counts[kind]:,} {kind} column{'s' * (counts[kind] > 1)}"
            for kind in kinds
            if counts[kind]
        )

    def __sklearn_clone__(self) -> Self:
        """Share `embed`, since a copy of a method would copy its whole model or client."""
        bare = copy(self).set_params(embed=None)
        return BaseEstimator.__sklearn_clone__(bare).set_params(embed=self.embed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    # What the estimators call.

    def _fit_transform(self, X: Any, labels: KnownLabels | None = None) -> Matrix:
        """Do as `fit_transform` does, whatever scikit-learn's `transform_output` is set to."""
        with all_or_nothing(self):
            return self._features(self._fit(read(X), labels, only_fits=False))

    def _suits(self, X: Any, labels: KnownLabels) -> bool:
        """Return whether a fit to the same X with these labels would give the same features."""
        table = self._for_fit(read(X), labels, only_fits=True)
        pairs = zip(kinds_of(table), self.kinds_.values(), strict=True)
        if any((kind == "leak") != (fitted == "leak") for kind, fitted in pairs):
            return False
        kept = {
            part.position: part.keys for part in self._encoders if type(part) is RareCategoryEncoder
        }
        return all(
            part.rare_but_labeled(table) == kept.get(part.position, [])
            for part in self._encoders
            if type(part) is CategoryEncoder
        )

    def _transform(self, X: Any, *, are_new: bool = False) -> Matrix:
        """Do as `transform` does. Only rows that `are_new` are checked for changed columns."""
        table = self._aligned(read(X))
        if are_new and self._usual_shares is not None:
            note_changes(self._encoders, table, self._usual_shares)
        return self._features(table)

    def _aligned(self, table: InputTable) -> InputTable:
        """Return the table with its columns at the positions that they had in the fit."""
        if not hasattr(self, "kinds_"):
            check_is_fitted(self, "kinds_")
        table = table.with_options(self._options())
        if table.places is not None:
            return table
        if self._names and table.names and not table.is_series and table.names != self._names:
            return table.aligned(self._names, self._needed)
        if table.shape[1] != self.n_features_in_:
            cure = " Pass one row as a table, such as X.iloc[[0]]." if table.is_series else ""
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input.{cure}"
            )
        return table

    def _empty_rows(self, X: Any) -> Indices:
        """Return the positions of the rows of X that have a gap in every column that is read."""
        table = self._aligned(read(X))
        rows = np.arange(0 if sp.issparse(table.matrix) else table.shape[0])
        for position in (at for encoder in self._encoders for at in encoder.positions):
            if not len(rows):
                break
            rows = rows[table.column(position).are_blank(rows)]
        return rows

    @property
    def _summary(self) -> str:
        """One sentence for a report, without its full stop, on what the columns became."""
        left = [f"{name!r} ({kind})" for name, kind in self.kinds_.items() if kind in LEFT_OUT]
        return f"{self.scaling_}; left out: {listing(left, 5)}" if left else self.scaling_

    def _described(self, features: Indices) -> Iterator[Feature]:
        """Yield the column of each of the `features` (m,), and its word or category if any."""
        starts = np.cumsum([0, *(encoder.width for encoder in self._encoders)])
        owners = np.searchsorted(starts, features, "right") - 1
        for feature, owner in zip(features, owners, strict=True):
            yield self._encoders[owner].describe(int(feature - starts[owner]))

    @property
    def _text_features(self) -> dict[int, Indices]:
        """The features of each column of text, by its position."""
        ends = np.cumsum([encoder.width for encoder in self._encoders]).tolist()
        return {
            encoder.position: np.arange(end - encoder.width, end)
            for encoder, end in zip(self._encoders, ends, strict=True)
            if encoder.kind == "text"
        }

    def _encode_texts(self, position: int, texts: list[str]) -> Matrix:
        """Return the features that other texts would get in the column of text at this position."""
        cells, options = np.array(texts, object), self._options()
        table = InputTable((len(texts), self.n_features_in_), self._names, lambda _: cells)
        encoder = next(encoder for encoder in self._encoders if position in encoder.positions)
        return encoder.transform(table.with_options(options))

    def _encode_everywhere(self, texts: list[str]) -> Matrix | None:
        """Return the features of rows with these texts in each text column, or None if all 0."""
        parts = [
            self._encode_texts(part.position, texts)
            if part.kind == "text"
            else sp.csr_array((len(texts), part.width))
            for part in self._encoders
        ]
        features = sp.hstack([sp.csr_array(part) for part in parts], format="csr")
        return features if features.count_nonzero() else None

    def _name(self, position: int) -> Name:
        return position if self._names is None else self._names[position]

    # The fit, and the joining of features.

    @property
    def _needed(self) -> Indices:
        """The positions of the columns that `transform` reads, in ascending order."""
        return np.unique(np.concatenate([encoder.positions for encoder in self._encoders]))

    def _fit(self, table: InputTable, labels: KnownLabels | None, *, only_fits: bool) -> InputTable:
        """Fit, and return the table with whatever was parsed and noticed on the way."""
        choices_in(self.embed)
        check_choice("decimal", self.decimal or ".", (".", ",", "either"))
        check_choice("dates", self.dates or "day-first", ("day-first", "month-first"))
        self._set_columns(table.shape[1], None if table.names is None else list(table.names))
        table = self._for_fit(table, labels, only_fits=only_fits)
        kinds = kinds_of(table)
        if kinds:
            encoders = _fitted_encoders(table, kinds)
        else:
            encoders = NumberEncoder.fit_all(table, range(table.shape[1]), is_alone=True)
        for encoder in encoders if kinds else ():
            unused = encoder.unused if isinstance(encoder, NumberEncoder) else []
            for position in unused if encoder.width else encoder.positions:
                kinds[position] = "constant"
        self._encoders = [encoder for encoder in encoders if encoder.width]
        self.kinds_ = {self._name(position): kind for position, kind in enumerate(kinds)}
        if not self._encoders:
            reasons = [f"{name!r}: {kind}" for name, kind in self.kinds_.items()]
            message = f"No column is left to learn from ({', '.join(reasons[:20])}). "
            raise FindingError(
                f"{message}To keep one, name it in kinds.", "no_column_left", kinds=self.kinds_
            )
        n_indicators = sum(part.width for part in self._encoders if part.kind == "category")
        has_tfidf = any(isinstance(encoder, TextEncoder) for encoder in self._encoders)
        embeds = any(isinstance(encoder, EmbeddingEncoder) for encoder in self._encoders)
        if has_tfidf and choices_in(self.embed) and not embeds:
            raise ValueError(
                "The pretrained model reads no texts, and no column has paths of images, which "
                "end in .jpg, .png or the like."
            )
        self._is_sparse = has_tfidf or n_indicators > MAX_DENSE_INDICATORS
        is_lone = len(encoders) == 1 and encoders[0].kind in ("number", "vector", "text")
        self._dtype = None if is_lone else "float32"
        self._usual_shares = unfamiliar_shares(self._encoders, table)
        return table

    def _for_fit(
        self, table: InputTable, labels: KnownLabels | None, *, only_fits: bool
    ) -> InputTable:
        if labels and (len(labels.is_labeled) != table.shape[0] or not labels.is_labeled.any()):
            labels = None  # A pipeline hands on any y.
        options = self._options(kinds=self._told(), labels=labels, only_fits=only_fits)
        return table.with_options(options)

    def _options(self, **of_fit: Any) -> ParseOptions:
        return ParseOptions(self.decimal, self.dates, self.embed, self.image_dir, **of_fit)

    def _set_columns(self, width: int, names: list[Name] | None) -> None:
        self.n_features_in_, self._names = width, names
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _told(self) -> dict[int, str]:
        """Return the user's kinds by position."""
        if not isinstance(self.kinds, Mapping | None):
            raise TypeError(f"kinds must be a dict from columns to kinds, got {self.kinds!r}.")
        positions, told = {name: at for at, name in enumerate(self._names or ())}, {}
        for name, kind in (self.kinds or {}).items():
            check_choice(f"kinds[{name!r}]", kind, (*encoders_by_kind(), "ignore"))
            is_position = isinstance(name, Integral) and 0 <= int(name) < self.n_features_in_
            if name not in positions and not is_position:
                known = self._names[:20] if self._names else f"0 to {self.n_features_in_ - 1}"
                raise ValueError(f"kinds names the column {name!r}, but X has the columns {known}.")
            told[positions[name] if name in positions else int(name)] = kind
        return told

    def _features(self, table: InputTable) -> Matrix:
        parts = [encoder.transform(table) for encoder in self._encoders]
        table.warn()
        if self._dtype is None:
            return parts[0]
        widths = [encoder.width for encoder in self._encoders]
        return (_sparse_join if self._is_sparse else _dense_join)(parts, widths, self._dtype)


def _fitted_encoders(table: InputTable, kinds: list[str]) -> list[ColumnEncoder]:
    """Fit each kind to its columns. The numbers come first, and the others in the table's order."""
    used, encoders = [kind for kind in dict.fromkeys(kinds) if kind not in LEFT_OUT], []
    for kind in used:
        positions = [position for position, other in enumerate(kinds) if other == kind]
        encoders += encoders_by_kind()[kind].fit_all(table, positions, is_alone=len(used) == 1)
    return sorted(
        encoders, key=lambda encoder: -1 if encoder.kind == "number" else encoder.position
    )


def _dense_join(parts: list[Matrix], widths: list[int], dtype: str) -> Matrix:
    X, start = np.zeros((parts[0].shape[0], sum(widths)), dtype), 0
    for part, width in zip(parts, widths, strict=True):
        if part.ndim == 1:
            (rows,) = (part >= 0).nonzero()
            X[rows, start + part[rows]] = HOT
        else:
            X[:, start : start + width] = part.toarray() if sp.issparse(part) else part
        start += width
    return X


def _sparse_join(parts: list[Matrix], widths: list[int], dtype: str) -> Matrix:
    blocks = []
    for part, width in zip(parts, widths, strict=True):
        if part.ndim == 1:
            starts = np.append(0, np.cumsum(part >= 0)).astype(np.int32)
            indicators = np.full(starts[-1], HOT, dtype), part[part >= 0], starts
            blocks.append(sp.csr_array(indicators, (len(part), width)))
        else:
            blocks.append(sp.csr_array(part, dtype=dtype))
    return sp.hstack(blocks, format="csr")
