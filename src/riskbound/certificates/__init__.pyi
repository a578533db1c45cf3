from .bounds import bound as bound
from .certificate import Certificate as Certificate
