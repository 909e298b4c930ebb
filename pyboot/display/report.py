"""One description of a result, shown as text in R's layout or as HTML."""

import html
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

MAX_ROWS = 60

Part: TypeAlias = str | pd.DataFrame


class Reported:
    """A result that shows its `_report`: a title, then lines and tables, then its `notes`."""

    notes: tuple[str, ...]

    def _report(self) -> list[Part]:
        raise NotImplementedError

    def _parts(self) -> list[Part]:
        notes = "\n".join(f"Note: {note}" for note in self.notes)
        return [part for part in (*self._report(), notes) if len(part)]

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


def facts(lines: Mapping[str, object]) -> str:
    """`name: value` lines, without those that have no value."""
    return "\n".join(f"{name}: {value}" for name, value in lines.items() if value)


def _cells(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    more = f"... and {len(table) - MAX_ROWS:,} more rows" * (len(table) > MAX_ROWS)
    table = table[:MAX_ROWS]
    columns = [numbers(c) if c.dtype.kind == "f" else list(map(str, c)) for _, c in table.items()]
    return pd.DataFrame(zip(*columns, strict=True), table.index, table.columns), more


def _text(table: pd.DataFrame) -> str:
    cells, more = _cells(table)
    labels = [str(table.index.name or ""), *map(str, cells.index)]
    columns = [_padded(labels, str.ljust)]
    columns += [_padded([str(name), *column], str.rjust) for name, column in cells.items()]
    lines = ["  ".join(row).rstrip() for row in zip(*columns[not any(labels) :], strict=True)]
    return "\n".join([*lines, more]).rstrip()


def _padded(texts: list[str], justify: Any) -> Iterable[str]:
    width = max(map(len, texts))
    return [justify(text, width) for text in texts]


def _html(table: pd.DataFrame) -> str:
    cells, more = _cells(table)
    labelled = any(map(str, cells.index))
    return cells.to_html(border=0, index=labelled) + (_paragraph(more) if more else "")


def _paragraph(text: str) -> str:
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"
