"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class CmacError(ValueError):
    """Bad input or a failed tool. The message names the value and the fix."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Advice for a name that is not among `known`."""
    names = list(known)
    if close := get_close_matches(wrong, names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}"
