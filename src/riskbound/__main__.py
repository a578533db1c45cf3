"""Lets ``python -m riskbound`` stand for the ``riskbound`` command."""

import sys

from riskbound.cli import main

sys.exit(main())
