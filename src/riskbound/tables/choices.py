"""Deciding each column's spec from the summaries of the training rows."""

import heapq

from .columns import MOSTLY_DISTINCT
from .features import Category, Date, Number, Sparse, Spec, Words
from .names import fold, is_counter_name, is_key_name
from .summaries import Summary

MAX_LEVELS = 10_000
MAX_WORDS = 50_000
_FEW_LEVELS = 32
_FEWEST_KEYS = 10
_FEWEST_UNNAMED_KEYS = 100


def choose_specs(summaries: list[Summary]) -> tuple[list[Spec], dict[str, str]]:
    """The specs of the columns that give features, and why each other column is set aside."""
    set_aside = {}
    for summary in summaries:
        if not summary.present or (summary.holds == "entries" and not summary.counts):
            set_aside[summary.name] = "it has no values"
        elif _is_identifier(summary, alone=len(summaries) == 1):
            set_aside[summary.name] = "it looks like an identifier"
    rest = [summary for summary in summaries if summary.name not in set_aside]
    if not all(map(_is_one_label, rest)):
        set_aside |= {summary.name: "it has only one value" for summary in rest if _is_one_label(summary)}
    return [_spec(summary) for summary in rest if summary.name not in set_aside], set_aside


def _is_one_label(summary: Summary) -> bool:
    return summary.holds == "labels" and summary.distinct == 1 and summary.present == summary.rows


def _is_identifier(summary: Summary, alone: bool) -> bool:
    if summary.distinct is None or summary.distinct <= MOSTLY_DISTINCT * summary.present:
        return False
    if summary.holds == "labels":
        return summary.present >= _FEWEST_KEYS or is_key_name(summary.name)
    if is_key_name(summary.name):
        return True
    if summary.distinct < summary.rows:
        return False
    # A counter's values lie close together, even when some rows are held out.
    enough = _FEWEST_KEYS if is_counter_name(summary.name) else _FEWEST_UNNAMED_KEYS
    return not alone and summary.rows >= enough and summary.span < 2.5 * summary.rows


def _spec(summary: Summary) -> Spec:
    name, counts, gaps = summary.name, summary.counts, summary.present < summary.rows
    if summary.holds == "entries":
        dense = 2 * sum(counts.values()) > len(counts) * summary.rows
        return Sparse(name, sorted(counts), "number" if dense else "word")
    if summary.holds == "sentences":
        return Words(name, _most_frequent(counts, 2, MAX_WORDS))
    if summary.holds == "dates":
        varying = {part: seen for part, seen in summary.calendar.items() if len(seen) > 1}
        return Date(name, summary.mean, gaps, varying)
    if counts:
        levels = _most_frequent(counts, 1 if len(counts) <= _FEW_LEVELS else 2, MAX_LEVELS)
        return Category(name, levels, len(levels) < len(counts), gaps)
    return Number(name, summary.mean, gaps)


def _most_frequent(counts: dict[str, int], fewest: int, most: int) -> list[str]:
    """Frequent texts, chosen and ordered in a way that neither row order nor letter case changes."""
    frequent = counts.values()
    fewest = max(fewest, heapq.nlargest(most, frequent)[-1]) if len(counts) > most else fewest
    ranked = sorted((-count, fold(text), text) for text, count in counts.items() if count >= fewest)
    return [text for _, text in sorted(entry[1:] for entry in ranked[:most])]
