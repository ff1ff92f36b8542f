"""`cartpole-lab` and `python -m cartpole_core`."""

import io
import os
import sys
from collections.abc import Sequence

from cartpole_core.cli.parser import make_parser
from cartpole_core.errors import LabError
from cartpole_core.program import collect_garbage_seldom, program

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may hold letters that the terminal lacks.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # Apple's BLAS can be held to one thread in no other way.
    collect_garbage_seldom()
    try:
        options = make_parser().parse_args(arguments)
        if options.command is None:
            from cartpole_core.server.launch import open_dashboard

            open_dashboard(options.host, options.port, options.scheduler, options.no_browser)
            return 0
        from cartpole_core.cli.commands import COMMANDS

        status = COMMANDS[options.command](options)
        sys.stdout.flush()
        return status or 0
    except LabError as error:
        print(f"cartpole-lab: {error} {error.in_a_terminal}".rstrip(), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print(f"\nStopped. What was finished is kept: see `{program()} list`.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
