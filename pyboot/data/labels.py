"""Text labels: how R writes and sorts them, and the signs that they were misread."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

# The Unicode collation algorithm's order of the common symbols, currency signs and accents.
_SYMBOLS = (
    "\t\n _-\u2013\u2014,;:!\xa1?\xbf.\xb7'\u2018\u2019\"\u201c\u201d\xab\xbb()[]{}\xa7\xb6"
    "@*/\\&#%\u2030`^\xb0\xa9\xae+\xb1\xf7\xd7<=>|~\u2212"
)
_CURRENCIES = "\xa2$\xa3\xa5"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_ACCENT_RANKS = {ord(accent): 0x280 + rank for rank, accent in enumerate(_ACCENTS)}
# Letters that sort as others do, although Unicode does not decompose them.
_LIGATURES = str.maketrans(
    {
        "æ": "a\u0363e",
        "œ": "o\u0363e",
        "ø": "o\u0338",
        "ł": "l\u0335",
        "đ": "d\u0335",
        "ð": "d\u0363",
    }
)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# With a currency, a percent sign, separators of thousands or a decimal comma.
_FORMATTED_NUMBER = re.compile(
    r"[-+\u2212(]?\s?[$\u20ac\u00a3\u00a5]?\s?[-+\u2212]?[.,]?\d+"
    r"(?:[.,'\u2019\s]\d+)*(?:[eE][-+]?\d+)?\s?[%$\u20ac\u00a3)-]?"
)
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{2,4})($|[ T]\d\d?:)")
_SPACES = re.compile(r"[\s\u200b\ufeff]+")
_MISSING_MARKS = {"?", ".", "-", "--", "na", "n/a", "#n/a", "nan", "null", "<na>"}
# Up to here a whole number is written in full, so that long identifiers stay apart.
_LONGEST_WHOLE = 1e17
# A character's sort code is its group (symbol, currency, letter) above this many bits of its own.
_RANK_BITS = 18


def label(level: Any) -> str:
    """A level's text, as R writes it in the name of a coefficient."""
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float):
        is_whole = level.is_integer() and abs(level) < _LONGEST_WHOLE
        return str(int(level)) if is_whole else f"{level:.15g}"
    return level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)


class _Alphabet(dict[int, int | None]):
    """A table for `str.translate` that puts characters in order. It drops accents."""

    def __missing__(self, point: int) -> int | None:
        char = chr(point)
        if char in _SYMBOLS:
            return self.setdefault(point, _SYMBOLS.index(char))
        group = 3 if char.isalnum() else 2 if unicodedata.category(char) == "Sc" else 1
        within = _CURRENCIES.index(char) if char in _CURRENCIES else point % 2**_RANK_BITS
        rank = None if unicodedata.combining(char) else group << _RANK_BITS | within
        return self.setdefault(point, rank)


_ALPHABET = _Alphabet()


def collation_key(text: str) -> tuple[str, ...]:
    """Symbols, then digits, then letters; accents, then case (lower first), break ties."""
    if text.isascii():
        return text.lower().translate(_ALPHABET), "", text.swapcase()
    folded = unicodedata.normalize("NFKD", text.casefold()).translate(_LIGATURES)
    return folded.translate(_ALPHABET), folded.translate(_ACCENT_RANKS), text.swapcase()


def to_number(text: str) -> float | None:
    """The number that a text plainly is; NaN for a mark such as "?"; otherwise None."""
    text = text.strip()
    if text.casefold() in _MISSING_MARKS:
        return np.nan
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def check_labels(column: str, labels: Sequence[str], as_numbers: bool, is_text: bool) -> None:
    """Refuse one label typed in several ways and, if `as_numbers`, numbers or dates as text."""
    if as_numbers:
        _refuse_numbers(column, labels, is_text)
    if as_numbers and is_text:
        _refuse_dates(column, labels)
    refuse_variants(column, labels, f"write factor({column})")


def _refuse_numbers(column: str, labels: Sequence[str], is_text: bool) -> None:
    numbers = [text for text in labels if _FORMATTED_NUMBER.fullmatch(text.strip())]
    if not numbers:
        return
    marks = [text for text in labels if text.strip().casefold() in _MISSING_MARKS]
    if len(numbers) <= (len(labels) - len(marks)) / 2:
        return
    formatted = [text for text in numbers if to_number(text) is None]
    if not (is_text or marks or formatted):
        return
    words = sorted(set(labels) - set(numbers))
    if words:
        cause = f"because of {words[0]!r}. If that marks a missing value, read with na_values="
    elif formatted:
        cause = f"such as {formatted[0]!r}. Read it with decimal= or thousands=, or clean it"
    else:
        cause = f"such as {numbers[0]!r}. Convert it with pd.to_numeric"
    raise ValueError(
        f"Column {column!r} holds numbers as text, {cause}; "
        f"if they are labels, write factor({column})."
    )


def _refuse_dates(column: str, labels: Sequence[str]) -> None:
    dates = [text for text in labels if _DATE.match(text)]
    if len(dates) > len(labels) / 2:
        raise ValueError(
            f"Column {column!r} holds dates as text, such as {dates[0]!r}. Convert it with "
            f"pd.to_datetime; if they are labels, write factor({column})."
        )


def folded_label(text: str) -> str:
    """A label without the differences of case and spacing that typing brings."""
    return _SPACES.sub(" ", unicodedata.normalize("NFKC", text)).strip().casefold()


def refuse_variants(column: str, labels: Sequence[str], remedy: str) -> None:
    """Refuse labels that differ only in case, spaces or encoding."""
    first: dict[str, str] = {}
    for text in labels:
        plain = folded_label(text)
        if first.setdefault(plain, text) != text:
            raise ValueError(
                f"Column {column!r} has the labels {first[plain]!r} and {text!r}, which differ "
                f"only in case, spaces or encoding. Clean them, or {remedy} if they are distinct."
            )
