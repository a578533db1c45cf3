"""Text that stands for nothing, and several spellings of one label."""

import unicodedata
from collections.abc import Collection, Mapping

import polars as pl

from .names import fold, listed, quoted
from .options import LetterCase

MISSING = frozenset(
    {"", "?", "n/a", "n.a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Among labels these can be real: North America, no side effects, a negative test.
MISSING_UNLESS_LABEL = frozenset({"na", "none", "nil", "missing", "-", "--", "–", "—", "."})
_ANSWERS = ({"yes", "no"}, {"y", "n"}, {"true", "false"})


def is_missing(text: str, among_values: bool = False) -> bool:
    """Whether a cell stands for nothing. More spellings do among numbers and dates than among labels."""
    key = text.strip().lower()
    return key in MISSING or (among_values and key in MISSING_UNLESS_LABEL)


def count_values(cells: pl.Series) -> dict[str, int]:
    counts = cells.drop_nulls().alias("value").value_counts()
    return dict(zip(counts["value"].to_list(), counts["count"].to_list(), strict=True))


def usual_spellings(counts: Mapping[str, int], name: str, case: LetterCase | None) -> dict[str, str | None]:
    """The texts to change: each to its label's most frequent spelling, or to None if it means missing."""
    if _all_plain(counts):
        return {}
    tidy = {text: unicodedata.normalize("NFC", text).strip() for text in counts}
    totals: dict[str, int] = {}
    for text, label in tidy.items():
        totals[label] = totals.get(label, 0) + counts[text]
    groups: dict[str, list[str]] = {}
    for label in totals:
        groups.setdefault(fold(label), []).append(label)
    for key in MISSING:
        groups.pop(key, None)
    if groups.keys() - {"na"} in _ANSWERS:
        groups.pop("na", None)
    usual = {label: label for labels in groups.values() for label in labels}
    varied = {key: sorted(labels) for key, labels in groups.items() if len(labels) > 1}
    if case is None:
        _check_case(varied, len(groups), name)
    for labels in varied.values() if case != "keep" else ():
        usual.update(dict.fromkeys(labels, max(labels, key=totals.__getitem__)))
    return {text: usual.get(label) for text, label in tidy.items() if usual.get(label) != text}


def _all_plain(texts: Collection[str]) -> bool:
    """Whether no text needs a change. Treating them as one string is quick for many thousands."""
    joined = "\0".join(texts)
    keys = set(joined.lower().split("\0"))
    spaced = any(gap in f"\0{joined}\0" for gap in ("  ", "\0 ", " \0", ".\0"))
    plain = joined.isascii() and joined.replace("\0", "").isprintable() and not spaced
    return plain and len(keys) == len(texts) and keys.isdisjoint(MISSING | {"na"})


def _check_case(varied: dict[str, list[str]], labels: int, name: str) -> None:
    """Refuse to merge where case is likely to carry meaning, as in alphabets and genotypes."""
    short = sorted(key for key in varied if len(key) == 1 or (len(key) == 2 and key[0] == key[1]))
    if len(short) >= 5 or any(len(key) == 2 and labels == 1 for key in short):
        raise ValueError(
            f"Column {quoted(name)} has labels that differ only in letter case ({listed(varied[short[0]])}). "
            "Pass --letter-case keep if they are different labels, or --letter-case ignore if not."
        )
