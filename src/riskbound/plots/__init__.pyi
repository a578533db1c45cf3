from . import style as style
from .coefficients import path as path
from .surrogates import conditional_risk as conditional_risk
from .surrogates import losses as losses
from .surrogates import psi as psi
