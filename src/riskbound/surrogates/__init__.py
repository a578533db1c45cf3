"""Whether minimising a surrogate loss leads to the best decisions."""

from riskbound.surrogates.analysis import calibration
from riskbound.surrogates.binary import MarginCalibration
from riskbound.surrogates.multiclass import MulticlassCalibration
from riskbound.surrogates.verdicts import CounterExample

__all__ = ["CounterExample", "MarginCalibration", "MulticlassCalibration", "calibration"]
