"""Which text spells a number. Models, files, payloads and times all ask here."""

from __future__ import annotations

import re

_LONGEST = 300  # characters, so that every integer fits a float
# Zeros in front are padding, except before an exponent or more digits than a float holds, as in an id.
_PLAIN = r"(?:(?:0|[1-9]\d*)(?:M\d+|\.)?|\.\d+)(?:[eE][-+]?\d{1,3})?|0\d{1,14}(?:M\d+)?|(?i:inf|infinity)"
_SPACES = "\xa0\u202f'’"


def _grammar(mark: str, *grouped: str) -> re.Pattern[str]:
    groups = "|".join((rf"(?:[{_SPACES}]\d{{3}})+(?:M\d+)?", *grouped))
    return re.compile(rf"[-+]?(?:{_PLAIN}|[1-9]\d{{0,2}}(?:{groups}))".replace("M", mark), re.ASCII)


_GRAMMARS = {
    None: _grammar(r"\.", r"(?:,\d{3})+M\d+"),
    ".": _grammar(r"\.", r"(?:,\d{3})+(?:M\d+)?"),
    # With three points and no comma, it is an IP address.
    ",": _grammar(",", r"(?:\.\d{3}){1,2}", r"(?:\.\d{3})+M\d+"),
}
_TO_PYTHON = {
    mark: str.maketrans({**dict.fromkeys(_SPACES + group), mark or ".": "."})
    for mark, group in ((None, ","), (".", ","), (",", "."))
}
_TO_ASCII = {ord(c) + 0xFEE0: c for c in "0123456789+-.,"} | {ord("−"): "-"}
_BOOKKEEPING_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")
_PADDED = re.compile(r"\s*[-+]?0\d")
VERSION = re.compile(r"\d+\.\d*[1-9]\d*")

# The commonest numbers, which `int` and `float` read as `number` does. A reader can check a column at once.
INTEGER = r"[-+]?(?:0|[1-9][0-9]{0,14})"
FLOAT = rf"{INTEGER}(?:\.[0-9]{{1,99}})?(?:[eE][-+]?[0-9]{{1,3}})?"
_COMMON = re.compile(rf"({INTEGER})|{FLOAT}")


def number(text: str, decimal: str | None = None) -> int | float | None:
    """The number that text spells, if any. Without a `decimal` mark it is a point, and 1,234 stays in doubt.

    >>> number("007"), number("1,234.5"), number("1,234"), number("1,234", "."), number("1,234", ",")
    (7, 1234.5, None, 1234, 1.234)
    """
    if (common := _COMMON.fullmatch(text)) and (common[1] or decimal != ","):
        return int(text) if common[1] else float(text)
    text = text.strip()
    if not text or len(text) > _LONGEST or (text[0].isalpha() and text[0] not in "iI"):
        return None
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if text[-1] in ")-" and (negative := _BOOKKEEPING_MINUS.fullmatch(text)):
        text = f"-{negative[1] or negative[2]}"
    if not _GRAMMARS[decimal].fullmatch(text):
        return None
    text = text.translate(_TO_PYTHON[decimal])
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def is_padded(text: str) -> bool:
    """Whether a number has zeros in front, as 007 and postcodes do. Readers leave those to the model."""
    return _PADDED.match(text) is not None


def may_be_version(text: str) -> bool:
    """Whether text would lose its meaning as a number if it is a version: 1.10 would become 1.1."""
    return text.endswith("0") and VERSION.fullmatch(text) is not None
