"""Users' text, made safe to show."""

import re

# Characters that a terminal or browser would obey rather than show: controls and changes of direction.
_OBEYED = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> str:
    """The text with each control character spelled out, as in a Python string."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], str(text))
