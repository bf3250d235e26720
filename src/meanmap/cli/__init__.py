"""Parse arguments, call one public function, print."""

import os
import signal
import sys
import threading
import traceback

from meanmap.errors import MeanmapError, spelling_options

BAD_INPUT, FAULT = 2, 70
_SIGNALLED = 128
"""Shells add the number of the signal that ended a program to this."""
_GRACE = 0.6
"""Seconds that an interrupted run gets to remove its temporary files."""


def main() -> None:
    """The `meanmap` command."""
    stops = (signal.SIGINT, signal.SIGTERM)
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        # A compiler or a query may swallow the exception, and a thread may be deep in a tile.
        threading.Timer(_GRACE, os._exit, [_SIGNALLED + number]).start()
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        raise KeyboardInterrupt

    for stop in stops:
        signal.signal(stop, interrupt)
    sys.unraisablehook = lambda failure: None if received else sys.__unraisablehook__(failure)
    try:
        run()
    except Exception:
        if not received:
            traceback.print_exc()
        # Python's own status would be 1, which tells a pipeline that the gate failed.
        sys.exit(FAULT)
    finally:
        if received:
            print("Interrupted.", file=sys.stderr, flush=True)
            os._exit(_SIGNALLED + received[0])


def run(arguments: list[str] | None = None) -> None:
    """Run the command in this process. It ends in `SystemExit`."""
    from meanmap.cli.commands import app
    from meanmap.cli.output import complain, spell_option

    try:
        with spelling_options(spell_option):
            # On Windows, Typer would take the ? of --missing ? for a pattern of file names.
            app(arguments, prog_name="meanmap", windows_expand_args=False)
    except MeanmapError as error:
        complain(error)
        sys.exit(BAD_INPUT)
    except MemoryError:
        advice = "Use fewer --columns, or --approximation nystrom with a low --rank."
        complain(MeanmapError(f"There is not enough memory. {advice}"))
        sys.exit(BAD_INPUT)
