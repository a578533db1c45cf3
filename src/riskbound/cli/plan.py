"""The ``plan`` command."""

from riskbound import certificates
from riskbound.cli.options import DEFAULT_CONFIDENCE, Confidence, Flag, Json, delta_of
from riskbound.cli.output import say, say_json


def plan(
    *,
    expect: float,
    at_most: float | None = None,
    at_least: float | None = None,
    n: int | None = None,
    power: float | None = None,
    prevalence: float | None = None,
    scores: Flag = False,
    confidence: Confidence = DEFAULT_CONFIDENCE,
    json: Json = False,
) -> None:
    """Work out how many labels will show a requirement, or what a number of labels can show.

    Parameters
    ----------
    expect
        The rate that you believe to be true.
    at_most
        The requirement on an error rate.
    at_least
        The requirement on a success rate, such as accuracy or sensitivity.
    n
        The number of labels. Alone, it gives the strictest requirement; with a requirement, the power.
    power
        The chance of success to plan for; 0.8 by default.
    prevalence
        The share of rows that count towards the rate: the positives, for sensitivity.
    scores
        With --n alone, take --expect as a success rate.
    """
    result = certificates.plan(
        expect=expect,
        at_most=at_most,
        at_least=at_least,
        n=n,
        power=power,
        delta=delta_of(confidence),
        prevalence=prevalence,
        higher_is_better=scores,
    )
    if json:
        say_json(result.to_dict())
    else:
        say(result)
