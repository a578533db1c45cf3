"""Labels as people type and programs save them: "Yes" and "yes ", or 1 and 1.0, are one label."""

import unicodedata
from decimal import Decimal, InvalidOperation
from typing import Any


def meaning(label: Any) -> Any:
    """What is left of a label without its letter case, spacing and way of writing a number."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).casefold().split())
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() and "_" not in text else text


def find_label(text: str, labels: list) -> Any:
    """The one label that a typed word stands for, or None."""
    for key in (str, meaning):
        matches = [label for label in labels if key(label) == key(text)]
        if len(matches) == 1:
            return matches[0]
    return None
