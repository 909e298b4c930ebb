"""One description of a result, shown as text in R's layout or as HTML."""

import html
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from pyboot.spelling import no_attribute

# What fits a screen: the rows of a table, the characters of a line, and the names in a sentence.
_MOST_ROWS = 60
_LINE = 100
_MOST_NAMED = 5

Part: TypeAlias = str | pd.DataFrame


class Reported:
    """A result that shows its `_report`: a title, then lines and tables, then its `notes`."""

    notes: tuple[str, ...]

    def _report(self) -> list[Part]:
        raise NotImplementedError

    def _parts(self) -> list[Part]:
        notes = "\n".join(f"Note: {note}" for note in self.notes)
        return [part for part in (*self._report(), notes) if len(part)]

    if not TYPE_CHECKING:  # which would then allow any name

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # a property failed, and its own error says why
                return object.__getattribute__(self, name)
            raise no_attribute(self, name)

    def __dir__(self) -> list[str]:
        """For tab completion: the documented attributes and the public methods, and no more."""
        methods = inspect.getmembers(type(self), inspect.isfunction)
        public = {name for name, _ in methods if not name.startswith("_")}
        return sorted(public.union(*map(documented_attributes, type(self).__mro__)))

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else _text(part) for part in self._parts())

    def _repr_html_(self) -> str:
        title, *parts = self._parts()
        body = "\n".join(
            _paragraph(part) if isinstance(part, str) else _html(part) for part in parts
        )
        # The classes keep a notebook from reading a $ in a label as mathematics.
        return (
            '<div class="pyboot tex2jax_ignore mathjax_ignore">\n'
            f"<strong>{html.escape(str(title))}</strong>\n{body}\n</div>"
        )


def documented_attributes(kind: type) -> list[str]:
    """The names in the Attributes section of a class's own docstring."""
    text = inspect.cleandoc(kind.__doc__ or "").partition("Attributes\n----------\n")[2]
    section = re.split(r"^.+\n-{3,}$", text, flags=re.MULTILINE)[0]
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: :.*)?$", section, flags=re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


def numbers(values: Any, digits: int = 7) -> list[str]:
    """A column as R prints it: with the decimals that show each value to `digits` digits."""
    values = np.asarray(values, dtype=float)
    parts = [f"{x:.{digits - 1}e}".split("e") for x in values[np.isfinite(values)]]
    shown = [(len(m.lstrip("-").replace(".", "").rstrip("0")), int(e)) for m, e in parts]
    decimals = max((max(count - 1 - power, 0) for count, power in shown), default=0)
    longest = max((count for count, _ in shown), default=1)
    fixed = [f"{x:.{decimals}f}" for x in values]
    scientific = [f"{x:.{max(longest - 1, 0)}e}" for x in values]
    best = min(fixed, scientific, key=lambda texts: max(map(len, texts), default=0))
    return [text.replace("nan", "NaN").replace("inf", "Inf") for text in best]


def number(value: float, digits: int = 7) -> str:
    return numbers([value], digits)[0]


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def first_few(names: Collection[str]) -> str:
    """A list of names, cut short if it is long."""
    shown, rest = list(names)[:_MOST_NAMED], len(names) - _MOST_NAMED
    return ", ".join(shown) + f" and {rest:,} more" * (rest > 0)


def facts(lines: Mapping[str, object]) -> str:
    """`name: value` lines, without those that have no value."""
    return "\n".join(f"{name}: {value}" for name, value in lines.items() if value)


def _cells(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    more = f"... and {len(table) - _MOST_ROWS:,} more rows" * (len(table) > _MOST_ROWS)
    table = table[:_MOST_ROWS]
    columns = [numbers(c) if c.dtype.kind == "f" else list(map(str, c)) for _, c in table.items()]
    return pd.DataFrame(zip(*columns, strict=True), table.index, table.columns), more


def _text(table: pd.DataFrame) -> str:
    cells, more = _cells(table)
    margin = _margin(cells.index)
    columns = [_padded([str(name), *column], str.rjust) for name, column in cells.items()]
    blocks = (
        "\n".join("  ".join(row).rstrip() for row in zip(*margin, *block, strict=True))
        for block in _fitted(columns, _LINE - sum(len(labels[0]) + 2 for labels in margin))
    )
    return "\n".join(["\n\n".join(blocks), more]).rstrip()


def _margin(index: pd.Index) -> list[list[str]]:
    """A column of labels for each level of the index. An outer label is not repeated."""
    levels = [list(map(str, index.get_level_values(i))) for i in range(index.nlevels)]
    if len(levels) > 1:
        outer = levels[0]
        levels[0] = [label * (i == 0 or label != outer[i - 1]) for i, label in enumerate(outer)]
    named = ([str(name or ""), *labels] for name, labels in zip(index.names, levels, strict=True))
    return [_padded(labels, str.ljust) for labels in named if any(labels)]


def _fitted(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    """The columns in blocks that fit a line. As in R, a wide table goes on below itself."""
    block: list[list[str]] = []
    for column in columns:
        if block and sum(len(cells[0]) + 2 for cells in (*block, column)) > max(room, _LINE // 2):
            yield block
            block = []
        block.append(column)
    yield block


def _padded(texts: list[str], justify: Any) -> list[str]:
    width = max(map(len, texts))
    return [justify(text, width) for text in texts]


def _html(table: pd.DataFrame) -> str:
    cells, more = _cells(table)
    labelled = any(map(str, cells.index))
    return cells.to_html(border=0, index=labelled) + (_paragraph(more) if more else "")


def _paragraph(text: str) -> str:
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"
