"""Text labels: how R writes and sorts them, and the signs that they were misread."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

# The Unicode collation algorithm's order of ASCII spaces, punctuation and symbols.
_SYMBOLS = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_DRESSED_NUMBER = re.compile(
    r"[-+\u2212(]?\s?[$\u20ac\u00a3\u00a5]?\s?[-+\u2212]?[.,]?\d+"
    r"(?:[.,'\u2019\s]\d+)*(?:[eE][-+]?\d+)?\s?[%$\u20ac\u00a3)-]?"
)
_MISSING_MARKS = {"?", ".", "-", "--", "na", "n/a", "#n/a", "nan", "null", "<na>"}


def label(level: Any) -> str:
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float):
        return str(int(level)) if level.is_integer() and abs(level) < 1e17 else f"{level:.15g}"
    return str(level)


@lru_cache(maxsize=4096)
def collation_key(text: str) -> tuple[Any, ...]:
    """Symbols, then digits, then letters; accents, then case (lower first), break ties."""
    folded = unicodedata.normalize("NFKD", text.casefold())
    bare = (char for char in folded if not unicodedata.combining(char))
    ranks = [
        (char.isalnum(), _SYMBOLS.index(char) if char in _SYMBOLS else ord(char)) for char in bare
    ]
    return ranks, folded, text.swapcase()


def to_number(text: str) -> float | None:
    """The number that a text plainly is; NaN for a mark such as "?"; otherwise None."""
    text = text.strip()
    if text.casefold() in _MISSING_MARKS:
        return np.nan
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def check_labels(column: str, labels: Sequence[str], as_numbers: bool, is_text: bool) -> None:
    if as_numbers:
        _refuse_numbers(column, labels, is_text)
    refuse_variants(column, labels, f"write factor({column})")


def _refuse_numbers(column: str, labels: Sequence[str], is_text: bool) -> None:
    numbers = [text for text in labels if _DRESSED_NUMBER.fullmatch(text.strip())]
    if not numbers:
        return
    marks = [text for text in labels if text.strip().casefold() in _MISSING_MARKS]
    if len(numbers) <= (len(labels) - len(marks)) / 2:
        return
    dressed = [text for text in numbers if to_number(text) is None]
    if not (is_text or marks or dressed):
        return
    words = sorted(set(labels) - set(numbers))
    if words:
        cause = f"because of {words[0]!r}. If that marks a missing value, read with na_values="
    elif dressed:
        cause = f"such as {dressed[0]!r}. Read it with decimal= or thousands=, or clean it"
    else:
        cause = f"such as {numbers[0]!r}. Convert it with pd.to_numeric"
    raise ValueError(
        f"Column {column!r} holds numbers as text, {cause}; "
        f"if they are labels, write factor({column})."
    )


def refuse_variants(column: str, labels: Sequence[str], remedy: str) -> None:
    first: dict[str, str] = {}
    for text in labels:
        plain = re.sub(r"[\s\u200b\ufeff]", "", unicodedata.normalize("NFKC", text)).casefold()
        if first.setdefault(plain, text) != text:
            raise ValueError(
                f"Column {column!r} has the labels {first[plain]!r} and {text!r}, which differ "
                f"only in case or spaces. Clean them, or {remedy} if they are distinct."
            )
