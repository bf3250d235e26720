"""Parse arguments, call one public function, print."""

import os
import signal
import sys
import threading
import traceback

from meanmap.errors import MeanmapError, spelling_options

BAD_INPUT, FAULT, INTERRUPTED = 2, 70, 130
_GRACE = 0.6
"""Seconds that an interrupted run gets to remove its temporary files."""


def main() -> None:
    """The `meanmap` command."""
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        # A compiler or a query may swallow the exception, and a thread may be deep in a tile.
        threading.Timer(_GRACE, os._exit, [INTERRUPTED]).start()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = lambda failure: None if interrupted.is_set() else sys.__unraisablehook__(failure)
    try:
        run()
    except Exception:
        if not interrupted.is_set():
            traceback.print_exc()
        # Python's own status would be 1, which tells a pipeline that the gate failed.
        sys.exit(FAULT)
    finally:
        if interrupted.is_set():
            print("Interrupted.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)


def run(arguments: list[str] | None = None) -> None:
    """Run the command in this process. It ends in `SystemExit`."""
    from meanmap.cli.commands import app
    from meanmap.cli.output import complain, spell_option

    try:
        with spelling_options(spell_option):
            app(arguments, prog_name="meanmap")
    except MeanmapError as error:
        complain(str(error))
        sys.exit(BAD_INPUT)
    except MemoryError:
        complain(
            "There is not enough memory. Use fewer --columns, or --approximation nystrom with a low --rank."
        )
        sys.exit(BAD_INPUT)
