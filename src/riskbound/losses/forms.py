"""The multiclass loss that a margin loss stands for, when there are more than two classes."""

from riskbound.losses.margin import Logistic, Perceptron
from riskbound.losses.multiclass import MulticlassLoss, OneVsRest, Pairwise, Softmax, SumToZero
from riskbound.losses.scalar import MarginLoss


def multiclass_form(loss: MarginLoss | MulticlassLoss, with_costs: bool = False) -> MulticlassLoss:
    """The loss that a classifier minimises. ``with_costs`` asks for one whose terms carry the costs."""
    if isinstance(loss, MulticlassLoss):
        return loss
    if with_costs:
        return SumToZero(loss)
    if isinstance(loss, Logistic):
        return Softmax()
    # The pairwise form makes the fewest errors on real tables, but is not worth a loss's probabilities.
    pairwise = Pairwise(loss)
    suits = loss.convex and pairwise.proper == loss.proper and not isinstance(loss, Perceptron)
    return pairwise if suits else OneVsRest(loss)
