"""Run the command line in this process."""

import contextlib
import io
import json
import shlex
from dataclasses import dataclass

from riskbound.cli import main


@dataclass
class Printed:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(command, status=0):
    """What a command, given as a string or as words, prints. It must end with this status."""
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        actual = main(words)
    assert actual == status, err.getvalue()
    return Printed(out.getvalue(), err.getvalue())
