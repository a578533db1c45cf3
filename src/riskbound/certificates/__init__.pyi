from .bounds import bound as bound
from .certificate import Certificate as Certificate
from .monitoring import Monitor as Monitor
from .planning import Plan as Plan
from .planning import plan as plan
from .predictions import certify as certify
from .selection import select as select
from .selection_results import Selection as Selection
