"""The stand-ins that a screened function works on. Each operation on one goes to its twin."""

import datetime
import operator
import re
import sys
from collections.abc import Callable, Iterator, KeysView, ValuesView
from contextlib import suppress
from copy import copy
from functools import partial
from types import FrameType, FunctionType
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Expanding, Rolling, SeriesGroupBy

from pyboot.blockwise.tracing.operands import IS_PANDAS_3, is_pandas
from pyboot.blockwise.tracing.rounding import agreed_value, checked
from pyboot.blockwise.tracing.trace import (
    GuideFailed,
    Labelled,
    Operation,
    Record,
    Stop,
    Trace,
    Traced,
    Unknown,
    are_same,
    contents,
    real_of,
    varying_in,
)
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, LIBRARIES, TWINS, kind_of
from pyboot.blockwise.values import Numbers

# Values that cannot be changed and can change nothing, which a function gets as they are.
IMMUTABLE = (
    *(type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis)),
    *(np.number, np.bool_, np.datetime64, np.timedelta64, np.dtype),
    *(datetime.date, datetime.timedelta, pd.Interval, type(pd.NA)),
)
_GROUPS_AND_WINDOWS = (DataFrameGroupBy, SeriesGroupBy, Rolling, Expanding)
_INDEXERS = ("loc", "iloc", "at", "iat")
# The keywords by which a library function would write to its arguments.
_WRITING_KEYWORDS = ("out", "overwrite_input", "overwrite_a", "overwrite_b", "inplace")
# How the text of a `query` refers to a variable.
QUERY_VARIABLE = re.compile(r"@(\w+)")


class ReadOnly:
    """Something of the caller's, or of a library's, that a function may use but not change."""

    __slots__ = ("_held", "_trace")
    _held: Any
    _trace: Trace

    def __init__(self, trace: Trace, held: Any) -> None:
        object.__setattr__(self, "_trace", trace)
        object.__setattr__(self, "_held", held)

    def __setattr__(self, name: str, value: Any) -> None:
        self._trace.refuse(f"an assignment to .{name}")


class KnownFunction(ReadOnly):
    """A function or a class of the vocabulary."""

    __slots__ = ("_name",)
    _name: str

    def __init__(self, trace: Trace, function: Any, name: str) -> None:
        super().__init__(trace, function)
        object.__setattr__(self, "_name", name)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return _adapt_or_operate(self._trace, self._name, self._held, args, keywords)

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__name__":
            return self._held.__name__
        name = f"{self._name}.{attribute}"
        if name not in TWINS:
            self._trace.refuse(name)
        return KnownFunction(self._trace, getattr(self._held, attribute), name)


class StandIn(ReadOnly):
    """Holds a real object that is the same in every replicate, or a `Traced` one that is not.

    It has no public attribute of its own, since any name might be a column's.
    """

    __slots__ = ("__weakref__", "_is_callers")
    _is_callers: bool
    # Makes NumPy's numbers leave `number * stand_in` to the stand-in.
    __array_ufunc__ = None

    def __init__(self, trace: Trace, held: Any, is_callers: bool = False) -> None:
        super().__init__(trace, held)
        object.__setattr__(self, "_is_callers", is_callers)
        trace.standins[id(self)] = self

    def __getattr__(self, name: str) -> Any:
        trace, real = self._trace, real_of(self._held)
        if name.startswith("_"):
            trace.refuse(_name(self, name))
        if is_pandas(real) and name in _INDEXERS:
            return _Indexer(trace, (self, name))
        if _is_label(real, name):
            return self[name]
        if callable(getattr(real, name, None)):
            return _Method(trace, (self, name))
        return operate(trace, _name(self, name), operator.attrgetter(name), (self,), reads=True)

    def __setattr__(self, name: str, value: Any) -> None:
        real = real_of(self._held)
        if isinstance(real, pd.DataFrame) and _is_label(real, name):
            self[name] = value
        else:
            _change(self, f"{name}=", partial(_with_attribute, name), value)

    def __getitem__(self, key: Any) -> Any:
        return operate(self._trace, _name(self, "__getitem__"), operator.getitem, (self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        _change(self, "__setitem__", partial(_with_item, ""), key, value)

    def __iter__(self) -> Iterator[Any]:
        return iter(operate(self._trace, _name(self, "__iter__"), list, (self,)))

    def __len__(self) -> int:
        return int(operate(self._trace, "builtins.len", len, (self,)))

    def __contains__(self, item: Any) -> bool:
        name = _name(self, "__contains__")
        return bool(operate(self._trace, name, operator.contains, (self, item)))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self._trace.refuse("a conversion to an array")


class _Method(ReadOnly):
    __slots__ = ()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        owner, name = self._held

        def method(real: Any, /, *args: Any, **keywords: Any) -> Any:
            return getattr(real, name)(*args, **keywords)

        if name == "pipe" and args and callable(args[0]):
            return args[0](owner, *args[1:], **keywords)
        if name == "query" and args:
            keywords.setdefault("local_dict", _variables(self._trace, args[0], sys._getframe(1)))
        if name == "sort" and isinstance(real_of(owner._held), np.ndarray):
            return _change(owner, "sort", np.sort, *args, **keywords)
        if keywords.pop("inplace", False):
            return _change(owner, name, method, *args, **keywords)
        return _adapt_or_operate(self._trace, _name(owner, name), method, (owner, *args), keywords)

    def __getattr__(self, name: str) -> NoReturn:
        self._trace.refuse(_name(*self._held))


def _variables(trace: Trace, query: str, frame: FrameType) -> dict[str, Any]:
    """pandas would look for a query's variables in the frame that calls it, which is ours."""
    scope, names = frame.f_globals | dict(frame.f_locals), QUERY_VARIABLE.findall(query)
    if not scope.keys() >= set(names):
        trace.refuse("a variable in a query")
    return {name: scope[name] for name in names}


class _Indexer(ReadOnly):
    """pandas' `loc`, `iloc`, `at` or `iat`."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        owner, name = self._held
        return operate(self._trace, _name(owner, name), partial(item_of, name), (owner, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        owner, name = self._held
        _change(owner, f"{name}=", partial(_with_item, name), key, value)


def _name(owner: StandIn, attribute: str) -> str:
    return f"{kind_of(real_of(owner._held))}.{attribute}"


def _is_label(real: Any, name: str) -> bool:
    """Whether `real.name` is pandas' short way to write `real["name"]`."""
    is_indexed = is_pandas(real) or isinstance(real, DataFrameGroupBy)
    return is_indexed and not hasattr(type(real), name) and name not in vars(real)


def _add_operators() -> None:
    def define(name: str, method: Callable[..., Any]) -> None:
        setattr(StandIn, f"__{name}__", method)

    def applied(function: Any, *operands: Any) -> Any:
        trace = next(each._trace for each in operands if isinstance(each, StandIn))
        return operate(trace, f"operator.{function.__name__}", function, operands)

    for name in "add sub mul truediv floordiv mod pow matmul and or xor".split():  # noqa: SIM905
        function = getattr(operator, f"__{name}__")
        define(name, lambda x, y, f=function: applied(f, x, y))
        define(f"r{name}", lambda x, y, f=function: applied(f, y, x))
        define(f"i{name}", lambda x, y, f=function: _update(x, applied(f, x, y)))
    for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
        function = getattr(operator, name)
        define(name, lambda *operands, f=function: applied(f, *operands))
    # Python needs one real answer from each of these, on which the replicates must agree.
    for convert in (bool, int, float, hash, str, repr, format, operator.index):
        define(convert.__name__, lambda x, *rest, f=convert: f(_agreed(x, f.__name__), *rest))


def _agreed(owner: StandIn, purpose: str) -> Any:
    """The guide's real value, once the replicates that have another have left the pass."""
    if not isinstance(owner._held, Traced):
        return owner._held
    name = "a branch" if purpose == "bool" else f"{purpose}()"
    call = Operation(owner._trace, name, real_of, (owner._held,))
    return run_twin(call, partial(agreed_value, as_truth=purpose == "bool"))


def operate(
    trace: Trace,
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: dict[str, Any] | None = None,
    reads: bool = False,
) -> Any:
    """Make an operation for real on the guide, and by its twin for the block.

    One that only `reads` an attribute needs no entry in the vocabulary, if its owner is fixed.
    """
    keywords = keywords or {}
    if not (reads or name in TWINS) or any(
        keywords.get(key) is not None for key in _WRITING_KEYWORDS
    ):
        trace.refuse(name)
    if isinstance(function, np.ufunc) and len(args) > function.nin:
        trace.refuse(f"{function.__name__} that writes to an argument")
    args, keywords = _unwrapped(trace, (args, keywords))
    if not varying_in((args, keywords)):
        result = trace.call_library(function, args, keywords)
        is_cell = type(result) in (list, dict) and name.endswith(("__getitem__", *_INDEXERS))
        return wrapped(trace, result, is_callers=reads or is_cell)
    trace.count_operation()
    try:
        with np.errstate(all="ignore"):
            result = trace.call_library(function, *real_of((args, keywords)))
    except Exception:
        trace.cause = name
        trace.stop(GuideFailed())
    call = Operation(trace, name, function, args, keywords, result)
    return run_twin(call, partial(_by_twin, TWINS.get(name) or _with_agreed_counts))


def _adapt_or_operate(trace: Trace, name: str, *call: Any) -> Any:
    adapter: Callable[..., Any] = ADAPTERS.get(name) or operate
    return adapter(trace, name, *call)


def performed(
    call: Operation, name: str, function: Callable[..., Any], *args: Any, **named: Any
) -> Any:
    """Another operation of the vocabulary, as a step within a twin."""
    given = wrapped(call.trace, (args, named))
    return unwrapped_result(call.trace, operate(call.trace, name, function, *given))


def run_twin(call: Operation, compute: Callable[..., Any]) -> Any:
    """Whatever goes wrong in a twin, such as an argument that it lacks, means the plain loop."""
    if call.trace.in_real_call:
        call.trace.refuse("an inner function that uses a resampled value")
    try:
        with np.errstate(all="ignore"):
            return compute(call, *call.args, **call.keywords)
    except Unknown as unknown:
        if unknown is not call.trace.stopped:
            unknown.args = (f"{call.name} of {unknown}" if str(unknown) else call.name,)
        call.trace.stop(unknown)
    except Stop as stop:
        call.trace.stop(stop)
    except Exception as error:
        failure = Unknown(call.name)
        failure.__cause__ = error
        call.trace.stop(failure)


def _by_twin(twin: Callable[..., Any], call: Operation, /, *args: Any, **keywords: Any) -> Any:
    if call.name.startswith("result.") and isinstance(args[0].value, Record):
        twin = _part_of_record
    return _standing_for(call, call.result, twin(call, *args, **keywords))


def _with_agreed_counts(call: Operation, /, *_: Any, **__: Any) -> Any:
    """Without a twin, only counts may vary, as in `np.arange(len(x))`."""
    for each in call.varying:
        if not isinstance(each.real, int | np.integer):
            raise Unknown
        agreed_value(call, each)
    return call.result


def _part_of_record(call: Operation, record: Traced, key: int | None = None) -> Any:
    """The twin of an attribute, an item or the unpacking of a result with named parts."""

    def made(name: str) -> Any:
        # A part without a twin may still be unpacked. Only its use means the plain loop.
        part = record.value.parts.get(name, Record({}))
        return part() if callable(part) else part

    attribute = call.name.rpartition(".")[2]
    if attribute == "__iter__":
        return list(map(made, record.real._fields))
    return made(record.real._fields[key] if attribute == "__getitem__" else attribute)


def _standing_for(call: Operation, real: Any, value: Any) -> Any:
    """The stand-in for what a twin returned. `real` itself means that nothing varies."""
    if value is real or isinstance(value, IMMUTABLE):
        return wrapped(call.trace, real)
    if type(value) in (tuple, list):
        return type(value)(_standing_for(call, *pair) for pair in zip(real, value, strict=True))
    if type(value) is dict:
        return {key: _standing_for(call, real[key], value[key]) for key in real}
    labels = None
    if isinstance(value, Traced | Labelled):
        value, labels = value.value, value.labels
    if isinstance(value, Numbers):
        value = checked(call, real, value)
        if type(real) is bool and call.trace.needs_real_bools:
            return agreed_value(call, Traced(real, value))
    return StandIn(call.trace, Traced(real, value, labels if is_pandas(real) else None))


def wrapped(trace: Trace, held: Any, is_callers: bool = False) -> Any:
    """What the function gets for a real object, or for a traced one."""
    if isinstance(held, IMMUTABLE):
        return held
    if type(held) in (tuple, list):
        items = type(held)([wrapped(trace, item, is_callers) for item in held])
        return trace.watched(items) if is_callers else items
    if type(held) is dict and not is_callers:
        return {key: wrapped(trace, item) for key, item in held.items()}
    if isinstance(held, Iterator):
        return iter([wrapped(trace, item) for item in held])
    if not isinstance(held, Traced) and type(held).__module__.partition(".")[0] not in LIBRARIES:
        trace.refuse(f"an object of the class {type(held).__name__}")
    return StandIn(trace, held, is_callers)


def _unwrapped(trace: Trace, given: Any) -> Any:
    """Arguments as a twin gets them: real objects, but for those that vary."""
    if isinstance(given, IMMUTABLE):
        return given
    if isinstance(given, StandIn | KnownFunction):
        return given._held
    if isinstance(given, list | Iterator | KeysView | ValuesView):
        return [_unwrapped(trace, item) for item in given]
    if isinstance(given, tuple):
        return tuple([_unwrapped(trace, item) for item in given])
    if isinstance(given, dict):
        return {key: _unwrapped(trace, item) for key, item in given.items()}
    if isinstance(given, FunctionType | ReadOnly | partial):
        return Callback(trace, given)
    return given


def unwrapped_result(trace: Trace, given: Any) -> Any:
    """What a function returned, with `Traced` for each part that varies."""
    if isinstance(given, tuple) and (fields := getattr(given, "_fields", None)):
        given = dict(zip(fields, given, strict=True))
    return _unwrapped(trace, given)


class Callback:
    """A function that the statistic hands to a library. It, too, sees only stand-ins."""

    def __init__(self, trace: Trace, function: Any) -> None:
        self.trace, self.function = trace, function
        self.__name__ = getattr(function, "__name__", "<lambda>")
        self._cells = (isinstance(function, FunctionType) and function.__closure__) or ()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """A twin may pass `Traced` arguments, and then gets such results."""
        given = wrapped(self.trace, (args, keywords))
        before = self._variables()
        result = unwrapped_result(self.trace, self.function(*given[0], **given[1]))
        if not are_same(before, self._variables()):  # it is called more often than in a plain call
            self.trace.refuse("an inner function that changes a variable")
        if self.trace.in_real_call and varying_in(result):
            self.trace.refuse("an inner function that uses a resampled value")
        return result

    def _variables(self) -> list[Any]:
        """What it can reach of the function that it is written in."""
        found: list[Any] = []
        for cell in self._cells:
            with suppress(ValueError):  # the variable has no value yet
                value = cell.cell_contents
                is_container = type(value) in (list, set, dict)
                found += contents(value) if is_container else [_held(value)]
        return found


def _held(value: Any) -> Any:
    return value._held if isinstance(value, StandIn) else value


def item_of(indexer: str, real: Any, key: Any) -> Any:
    """`real[key]`, or with an `indexer` such as "iloc", `real.iloc[key]`."""
    return (getattr(real, indexer) if indexer else real)[key]


def _with_item(indexer: str, real: Any, key: Any, value: Any) -> Any:
    changed = real.copy()
    (getattr(changed, indexer) if indexer else changed)[key] = value
    return changed


def _with_attribute(name: str, real: Any, value: Any) -> Any:
    changed = copy(real)
    setattr(changed, name, value)
    return changed


def _change(owner: StandIn, name: str, changed: Any, /, *args: Any, **keywords: Any) -> None:
    """Change an object by making a changed copy, so that an abandoned pass leaves no mark."""
    result = operate(owner._trace, _name(owner, name), changed, (owner, *args), keywords)
    replaces_column = name == "__setitem__" and isinstance(args[0], str) and owner.ndim == 2
    replace_held(
        owner, result, keeps_cells=replaces_column or name in ("columns=", "index=", "name=")
    )


def _update(owner: StandIn, result: Any) -> Any:
    """Python's `x += y`, which makes a new number but changes an array."""
    real = real_of(owner._held)
    if np.isscalar(real):
        return result
    new = real_of(result._held)
    if isinstance(real, np.ndarray) and (real.dtype, real.shape) != (new.dtype, new.shape):
        owner._trace.refuse("an update that changes an array's type")
    replace_held(owner, result)
    return owner


def replace_held(owner: StandIn, result: StandIn, keeps_cells: bool = False) -> None:
    """Make `owner` stand for `result`, unless the real change would show in another object."""
    real, others = real_of(owner._held), list(owner._trace.standins.values())
    reals = [real_of(other._held) for other in others if other is not owner and other is not result]
    # Groups and windows hold the object that they were made from.
    reals = [each.obj if isinstance(each, _GROUPS_AND_WINDOWS) else each for each in reals]
    is_shared = any(each is real or (not keeps_cells and _overlap(real, each)) for each in reals)
    if owner._is_callers or is_shared:
        owner._trace.refuse("a change to an object that is shared")
    object.__setattr__(owner, "_held", result._held)


def _overlap(one: Any, other: Any) -> bool:
    if IS_PANDAS_3 and is_pandas(one) and is_pandas(other):
        return False
    return any(np.may_share_memory(a, b) for a in _arrays(one) for b in _arrays(other))


def _arrays(real: Any) -> list[Any]:
    if isinstance(real, pd.DataFrame):
        return [column.to_numpy() for _, column in real.items()]
    return [np.asarray(real)] if isinstance(real, np.ndarray | pd.Series) else []


_add_operators()
