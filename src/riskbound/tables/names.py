"""Finding a column or a label by what a person typed."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

Label = TypeVar("Label")
_SHOWN = 8
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_ENDS_LIKE_A_KEY = re.compile(r"(pa|o|flu|liqu|val|sol|ac|lip|rap|hum|gr|hybr|cov|rig|\b[abkm])id$")
_COUNTER = re.compile(r"(index|idx|number|\b(row|key|no))$|^unnamed")
_NUMBER = re.compile(r"[-+]?([0-9]{1,99}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def fold(text: str) -> str:
    """What is left of a text when letter case, spacing, typography and a final full stop are ignored."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = " ".join(text.casefold().split())
    return text[:-1] if text[-1:] == "." and text[-2:-1].isalpha() else text


def quoted(value: object) -> str:
    """A user's value for a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Sequence[Any]) -> str:
    """The first few of a user's values, for a message."""
    rest = f" and {len(values) - _SHOWN:,} more" if len(values) > _SHOWN else ""
    return ", ".join(map(quoted, values[:_SHOWN])) + rest


def literal_name(name: str) -> str:
    """The name, with a space added if polars would take it for a pattern. Look-ups ignore the space."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def find_column(name: str, names: Iterable[str]) -> str:
    """The one of `names` that `name` means. If there is none, the error suggests the nearest."""
    return find_columns([name], names)[0]


def find_columns(wanted: Sequence[str], names: Iterable[str], what: str = "column") -> list[str]:
    """Like `find_column` for several names, with one error that names all the absent ones."""
    names = list(names)
    found = _match(wanted, names, (fold, lambda name: re.sub(r"[ _.-]", "", fold(name))), what)
    absent = [name for name in wanted if name not in found]
    if absent:
        raise _not_found(absent, names, what, set(found.values()))
    return [found[name] for name in wanted]


def find_label(text: object, labels: Iterable[Label]) -> Label:
    """The one of `labels` that a typed text means: "YES" finds "yes", and "1" finds 1.0."""
    by_text = {str(label): label for label in labels}
    found = _match([str(text)], list(by_text), (fold, number_key), "label")
    if not found:
        raise _not_found([str(text)], list(by_text), "label")
    return by_text[found[str(text)]]


def number_key(text: str) -> object:
    """A key that is the same for all spellings of one number."""
    if not _NUMBER.fullmatch(text):
        return text
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _match(
    wanted: Sequence[str], names: list[str], keys: Iterable[Callable[[str], object]], what: str
) -> dict[str, str]:
    """Match exactly, then by each key in turn. A name that has been matched is not offered again."""
    found = {name: name for name in set(names).intersection(wanted)}
    for key in keys:
        unmatched = [name for name in wanted if name not in found]
        if not unmatched:
            break
        groups: dict[object, list[str]] = {}
        for name in set(names).difference(found.values()):
            groups.setdefault(key(name), []).append(name)
        for name in unmatched:
            candidates = sorted(groups.get(key(name), []))
            if len(candidates) > 1:
                raise ValueError(
                    f"The {what} {quoted(name)} could be any of {listed(candidates)}. Spell it exactly."
                )
            if candidates:
                found[name] = candidates[0]
    return found


def _not_found(absent: list[str], names: list[str], what: str, taken: Container[str] = ()) -> ValueError:
    problem = f"There is no {what}" if len(absent) == 1 else f"There are no {what}s"
    by_key = {fold(name): name for name in names if name not in taken}
    nearest = difflib.get_close_matches(fold(absent[0]), by_key, n=1)
    if not nearest:
        return ValueError(f"{problem} {listed(absent)}. The choices are {listed(names)}.")
    which = "" if len(absent) == 1 else f" for {quoted(absent[0])}"
    return ValueError(f"{problem} {listed(absent)}. Did you mean {quoted(by_key[nearest[0]])}{which}?")


def is_key_name(name: str) -> bool:
    """Whether a column is named like a key: id, customer_id, PassengerId or subject#."""
    words = fold(name).replace("_", " ")
    return bool(re.search(r"^id |id$|#$", words)) and not _ENDS_LIKE_A_KEY.search(words)


def is_counter_name(name: str) -> bool:
    """Whether a column is named like something that numbers the rows."""
    return is_key_name(name) or bool(_COUNTER.search(fold(name).replace("_", " ")))
