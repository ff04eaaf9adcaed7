"""What a stored object must look like, which compiled code takes for granted.

A class is stored if it has `@stored()`, and declares its shape on its fields::

    @stored()
    @dataclass(frozen=True)
    class NeighborVote(Predictor):
        index: Annotated[NeighborIndex, shares("d n")]
        n_neighbors: int
        votes: Annotated[Floats, floats("n m+")]

A field's type is checked, and then each check in its annotation. A check takes a value and the
`Sizes` of its record, and raises `Mismatch`. In a shape, a name stands for one number throughout
the record, * is any number, and + forbids 0. By convention d counts a row's columns, n the
training rows, k the classes, m the outputs, s the support vectors and z a projection's columns.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

import numpy as np
import scipy.sparse as sp

from sslcore.base.caching import cached_property

Class = TypeVar("Class", bound=type)

CACHE = "_cache"  # Attributes that start with this serve the next fit, and are not stored.
OUTPUT_SETTING = "_sklearn_output_config"  # what `set_output` leaves, even before a fit

IF_SET = "if set"  # marks an estimator's attribute that only some fits set
BY_RULE = "by rule"  # marks a field that the record's rule checks, in place of its type


class Mismatch(ValueError):
    """A failed check. The message gives the path from the model to the value at fault."""


class UnknownSize(Mismatch):
    """A check that needs a size which no field has set so far."""


def require(holds: Any, problem: str) -> None:
    """Raise `Mismatch` with the message `problem`, unless `holds` is true."""
    if not holds:
        raise Mismatch(problem)


@dataclass(frozen=True)
class Sizes:
    """The numbers that the named sizes of one record stand for.

    Each name has a cell: a list that is empty until the size is first seen. Records share a size by
    sharing its cell.
    """

    cells: dict[str, list[Any]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        if not self.cells.get(name):
            raise UnknownSize(f"nothing sets its size {name!r}")
        return self.cells[name][0]

    def meet(self, name: str, value: Any) -> None:
        """Record the size if it is new, and otherwise require that it is unchanged."""
        cell = self.cells.setdefault(name, [])
        cell[:] = cell or [value]
        require(cell == [value], f"its size {name!r} is {value}, but {cell[0]} elsewhere")

    def meet_shape(self, names: str, shape: tuple[int, ...]) -> None:
        """Match an array's shape against names such as "k d+"."""
        require(len(names.split()) == len(shape), f"its shape is {shape}, not {names!r}")
        for name, size in zip(names.split(), shape, strict=True):
            require(size or not name.endswith("+"), "it is empty")
            if not name.startswith("*"):
                self.meet(name.rstrip("+"), size)

    def sharing(self, names: str) -> Self:
        """The sizes of a nested record. With "k d=z" it shares our k, and its d is our z."""
        pairs = (name.split("=") for name in names.split())
        return type(self)({pair[0]: self.cells.setdefault(pair[-1], []) for pair in pairs})


Check: TypeAlias = Callable[[Any, Sizes], None]


# Records: the classes that are stored.


@dataclass(frozen=True, eq=False)
class Layout:
    """How a class is stored: its name in a file, its fields, and a rule for the whole object."""

    name: str
    kind: type
    rule: Check | None = None
    standalone: bool = False

    @cached_property
    def hints(self) -> dict[str, Any]:
        """The types of the fields that the class and its bases declare.

        An estimator's fields are its annotated attributes with an underscore at either end, and any
        parameter that is `Annotated`.
        """
        hints: dict[str, Any] = {}
        for base in reversed(self.kind.__mro__):
            if not base.__module__.startswith("sklearn"):
                hints |= inspect.get_annotations(base, eval_str=True)
        if is_dataclass(self.kind):
            return {entry.name: hints[entry.name] for entry in fields(self.kind)}
        return {name: hint for name, hint in hints.items() if _is_stored(name, hint)}

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """An estimator's parameters. A dataclass has none."""
        return {} if is_dataclass(self.kind) else inspect.signature(self.kind).parameters

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The parameters' defaults, for a state that is older than a parameter."""
        return {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}

    def state_of(self, value: Any) -> dict[str, Any]:
        """Return the object's attributes by name, without caches and lazy arrays."""
        if is_dataclass(value):
            return {entry.name: getattr(value, entry.name) for entry in fields(value)}
        return {
            name: attribute
            for name, attribute in vars(value).items()
            if not name.startswith(CACHE) and not hasattr(type(attribute), "__dask_graph__")
        }

    def build(self, state: Mapping[str, Any]) -> Any:
        """Return the object that has this state."""
        if is_dataclass(self.kind):
            return self.kind(**state)
        estimator: Any = object.__new__(self.kind)
        vars(estimator).update({**self.defaults, **state})
        return estimator

    def check(self, value: Any, sizes: Sizes, *, may_be_unfitted: bool = False) -> None:
        """Check the object's parameters, fields and rule, and refuse any unknown field."""
        state = self.state_of(value)
        settings = dict.fromkeys(self.parameters, Any) | {OUTPUT_SETTING: Annotated[Any, IF_SET]}
        for name, hint in settings.items():
            _check_field(state, name, hint, sizes)
        fitted = state.keys() - settings
        if may_be_unfitted and not fitted:
            return
        unknown = fitted - self.hints.keys()
        require(not unknown, f"{self.name} has no field {sorted(unknown)}")
        postponed = []
        for name, hint in self.hints.items():
            try:
                _check_field(state, name, hint, sizes)
            except UnknownSize:  # A later field may set it.
                postponed.append(name)
        for name in postponed:
            _check_field(state, name, self.hints[name], sizes)
        if self.rule:
            self.rule(value, sizes)


def _is_stored(name: str, hint: Any) -> bool:
    is_fitted = "_" in (name[0], name[-1]) and not name.startswith(CACHE)
    return get_origin(hint) is Annotated or (is_fitted and get_origin(hint) is not ClassVar)


def _check_field(state: Mapping[str, Any], name: str, hint: Any, sizes: Sizes) -> None:
    try:
        if name not in state:
            require(IF_SET in getattr(hint, "__metadata__", ()), "it is missing")
        elif not isinstance(state[name], Unrecorded):
            _check_type(state[name], hint, sizes)
    except Mismatch as error:
        raise type(error)(f"{name}: {error}") from None


LAYOUT_OF: dict[type, Layout] = {}
LAYOUT_NAMED: dict[str, Layout] = {}


def stored(
    name: str | None = None, *, rule: Check | None = None, standalone: bool = False
) -> Callable[[Class], Class]:
    """Return a decorator that lets a dataclass or an estimator be stored.

    Parameters
    ----------
    name : str, optional
        The record's name in a file, which outlives the class's. By default they are the same.
    rule : Check, optional
        A check of the whole object, which runs after those of its fields.
    standalone : bool
        Whether a dataclass validates the rows that it is given, as every estimator does, and so
        may be the model of a file.
    """

    def decorate(kind: Class) -> Class:
        layout = Layout(name or kind.__name__, kind, rule, standalone)
        earlier = LAYOUT_NAMED.get(layout.name, layout)
        if repr(earlier.kind) != repr(kind):  # A reloaded module makes its classes anew.
            raise TypeError(f"Two classes are stored under the name {layout.name!r}.")
        LAYOUT_OF[kind] = LAYOUT_NAMED[layout.name] = layout
        return kind

    return decorate


class NotRecordedError(ValueError, AttributeError):
    """A use of an `Unrecorded` field. It is an AttributeError too, so that `hasattr` says False."""

    def __str__(self) -> str:
        return "This model was fitted by an earlier sslkit, which did not keep that. Fit it again."


@stored()
@dataclass(frozen=True)
class Unrecorded:
    """A field that the release which wrote a file did not keep. Any use of it is an error."""

    def __getattr__(self, name: str) -> Any:
        raise NotRecordedError

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotRecordedError

    __getitem__ = __ge__ = __array__


def check_model(model: Any, _: Sizes | None = None) -> None:
    """Check an object that validates its own input, and so shares no size. It may be unfitted."""
    _require_type(type(model) in LAYOUT_OF, model)
    layout = LAYOUT_OF[type(model)]
    require(layout.standalone or not is_dataclass(model), f"it is a {layout.name}")
    layout.check(model, Sizes(), may_be_unfitted=True)


def part(kind: Any, shares: str = "") -> Check:
    """Return a check for a nested record of this class, or of a stored subclass."""

    def check(value: Any, sizes: Sizes) -> None:
        _require_type(type(value) in LAYOUT_OF and kind in type(value).__mro__, value)
        LAYOUT_OF[type(value)].check(value, sizes.sharing(shares))

    return check


# A value against its field's type.


@dataclass(frozen=True)
class shares:
    """The sizes that a field's nested records share with their holder, as in `Sizes.sharing`."""

    names: str


STAND_INS: dict[Any, Any] = {
    bool: (bool, np.bool_),
    int: Integral,
    float: Real,
    dict: Mapping,
    list: (list, tuple),
    tuple: (list, tuple),
    Sequence: (list, tuple),
    Any: object,
    Literal: (str, Integral),
}


def _check_type(value: Any, hint: Any, sizes: Sizes, shared: str = "") -> None:
    """Check a value against a type. Records at any depth in it share the sizes `shared`."""
    if hint is Any:
        return _check_plain(value)
    origin, arguments = _origin(hint), get_args(hint)
    if origin is Annotated:
        return _check_annotated(value, arguments[0], arguments[1:], sizes, shared)
    _require_type(_has_type(value, hint), value)
    if origin in (Union, UnionType):
        if value is not None:
            member = next(member for member in arguments if _has_type(value, member))
            _check_type(value, member, sizes, shared)
    elif origin is Callable:
        check_model(value)
    elif origin is Literal:
        require(value in arguments, f"it is {value!r}")
    elif origin in (dict, Mapping):
        for key, item in value.items():
            _check_type(key, arguments[0], sizes, shared)
            _check_type(item, arguments[1], sizes, shared)
    elif origin in (list, tuple, Sequence):
        is_fixed = origin is tuple and ... not in arguments
        hints = arguments if is_fixed else arguments[:1] * len(value)
        require(len(value) == len(hints), f"it has {len(value)} items")
        for item, inner in zip(value, hints, strict=True):
            _check_type(item, inner, sizes, shared)
    elif type(value) in LAYOUT_OF or Protocol in origin.__bases__:
        part(origin, shared)(value, sizes)


def _check_annotated(value: Any, hint: Any, marks: Any, sizes: Sizes, shared: str) -> None:
    if value is None and NoneType in get_args(hint):
        return
    checks = [mark for mark in marks if callable(mark)]
    shared = next((mark.names for mark in marks if isinstance(mark, shares)), shared)
    if BY_RULE not in marks and not (hint is Any and checks):
        _check_type(value, hint, sizes, shared)
    for check in checks:
        check(value, sizes)


def _check_plain(value: Any) -> None:
    """Check data of any form, so that no record hides in it and escapes its own checks."""
    if type(value) in LAYOUT_OF:
        check_model(value)
    elif isinstance(value, dict | list | tuple | set):
        for item in value.items() if isinstance(value, dict) else value:
            _check_plain(item)


def _origin(hint: Any) -> Any:
    """Return the class of a hint, such as list for list[int]. NDArray may be a `type` alias."""
    origin = get_origin(hint) or hint
    return _origin(origin.__value__) if hasattr(origin, "__value__") else origin


def _has_type(value: Any, hint: Any) -> bool:
    """Tell whether a value is of a hint's class, whatever its contents."""
    origin = _origin(hint)
    if origin is Annotated:
        return _has_type(value, get_args(hint)[0])
    if origin in (Union, UnionType):
        return any(_has_type(value, member) for member in get_args(hint))
    if origin not in STAND_INS and Protocol in origin.__bases__:
        return origin in type(value).__mro__
    return isinstance(value, STAND_INS.get(origin, origin))


def _require_type(holds: bool, value: Any) -> None:
    require(holds, f"it is a {type(value).__name__}")


# Checks of values.


def length(name: str) -> Check:
    """A check that a list's length is the named size."""
    return lambda values, sizes: sizes.meet_shape(name, (len(values),))


def number(low: float = -math.inf, high: float = math.inf, kind: type = Real) -> Check:
    """A check for a number strictly between `low` and `high`."""

    def check(value: Any, sizes: Sizes) -> None:
        _require_type(isinstance(value, kind), value)
        require(low < value < high, f"{value} is out of range")

    return check


def size(name: str) -> Check:
    """A check for a whole number that equals the named size."""

    def check(value: Any, sizes: Sizes) -> None:
        WHOLE(value, sizes)
        sizes.meet(name, value)

    return check


def array(shape: str, *dtypes: type) -> Check:
    """A check for an array of this shape. Any dtype passes if none is named."""

    def check(value: Any, sizes: Sizes) -> None:
        _require_type(isinstance(value, np.ndarray), value)
        require(not dtypes or value.dtype in dtypes, f"it holds {value.dtype}")
        sizes.meet_shape(shape, value.shape)

    return check


def floats(shape: str, *dtypes: type) -> Check:
    """A check for a finite array of this shape, by default of float64."""

    def check(value: Any, sizes: Sizes) -> None:
        array(shape, *dtypes or [np.float64])(value, sizes)
        require(np.isfinite([value.min(initial=0), value.max(initial=0)]).all(), "it is not finite")

    return check


def indices(shape: str, below: str, *dtypes: type, least: int = 0) -> Check:
    """A check for an integer array with values from `least` to under the size named `below`."""

    def check(value: Any, sizes: Sizes) -> None:
        array(shape, *dtypes or [np.int32, np.int64])(value, sizes)
        is_within = not value.size or least <= value.min() <= value.max() < sizes[below]
        require(is_within, "an index is out of range")

    return check


def matrix(shape: str) -> Check:
    """A check for a finite dense or sparse matrix. Sparse indices are checked when decoded."""

    def check(value: Any, sizes: Sizes) -> None:
        is_sparse = sp.issparse(value)
        floats("*" if is_sparse else shape, *ANY_FLOAT)(value.data if is_sparse else value, sizes)
        sizes.meet_shape(shape, value.shape)

    return check


ANY_FLOAT = np.float32, np.float64
FINITE, POSITIVE = number(), number(0)
WHOLE, COUNT = number(-1, kind=Integral), number(0, 2**31, Integral)
