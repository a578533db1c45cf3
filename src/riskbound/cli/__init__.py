"""The ``riskbound`` command. Each subcommand is the function of its name in the module of its name."""

import atexit
import gc
import os
import shlex
import sys
import traceback
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from riskbound.cli.options import COMMAND_LINE
from riskbound.cli.output import ExitStatus, note

# The summaries stand here so that `riskbound --help` imports no command.
COMMANDS = {
    "demo": "Train and certify a model on a bundled data set.",
    "fit": "Train a model on a table, and certify its true risk.",
    "predict": "Apply a saved model to new rows.",
    "show": "Print the certificate stored in a model file.",
    "certify": "Certify any model from a table of its predictions.",
    "select": "Choose among models, with a bound that pays for the choice.",
    "plan": "Work out how many labels a certificate will need.",
    "monitor": "Bound the risk of a stream, however often you look.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if argv is None:
        _spare_the_collector()
    words = list(sys.argv[1:] if argv is None else argv)
    COMMAND_LINE.set(shlex.join(["riskbound", *words]))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _explain("Warning", message)
            status = _application()(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        note("Interrupted.")
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.CLOSED_PIPE
    except UnusedCliTokensError as error:
        remedy = "Repeat an option for each value, as in --drop a --drop b, and quote a name that has spaces."
        _explain("Error", f"Left over: {shlex.join(error.unused_tokens or ())}. {remedy}")
        return ExitStatus.BAD_INPUT
    except (CycloptsError, ValueError, OSError) as error:
        names_file = isinstance(error, OSError) and error.filename and error.strerror
        _explain("Error", f"{error.filename}: {error.strerror}" if names_file else error)  # type: ignore[union-attr]
        return ExitStatus.BAD_INPUT
    except Exception:
        # Python's own status for a crash is 1, which a script would read as a verdict.
        note(*traceback.format_exc().splitlines())
        return ExitStatus.FAULT
    return int(status or ExitStatus.SUCCESS)


def _spare_the_collector() -> None:
    """Imports make many objects and no garbage. Searching them is a tenth of a short run."""
    gc.set_threshold(gc.get_threshold()[0], 100, 100)
    atexit.register(gc.freeze)


def _application() -> App:
    app = App(
        name="riskbound",
        help="Train models, and certify how wrong any model can be.",
        default_parameter=Parameter(negative_iterable=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"riskbound.cli.{name}:{name}", name=name, help=summary, sort_key=position)
    return app


def _explain(kind: str, cause: object) -> None:
    note(*f"{kind}: {cause}".split("\n"))
