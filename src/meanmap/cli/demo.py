"""Both tests and a search for changes on generated data, whose truth is known."""

import numpy as np

import meanmap as mm
from meanmap.cli.output import say, say_json
from meanmap.cli.request import Request
from meanmap.errors import check_count

_ROWS = 400
_DIFFERENCE = "Two batches of parts. Their means agree, but 'width' spreads 1.6 times as far in the second."
_DEPENDENCE = "Points near a circle. Their two coordinates are uncorrelated, but far from independent."
_CHANGE = "A year of parts, four a day. From 1 September, 'length' is 2 longer."


def run_demo(request: Request) -> None:
    check_count("--seed", request.seed, 0)
    rng = np.random.default_rng(request.seed)
    first, second = (
        {
            "length": rng.normal(120, 2, _ROWS),
            "width": rng.normal(40, spread, _ROWS),
            "line": rng.permutation(["north", "south"] * (_ROWS // 2)),
        }
        for spread in (1.0, 1.6)
    )
    turn = rng.uniform(0, 2 * np.pi, _ROWS)
    across, up = np.array([np.cos(turn), np.sin(turn)]) + rng.normal(0, 0.15, (2, _ROWS))
    differ = mm.mmd_test(first, second, rng=request.seed)
    depend = mm.hsic_test(across, up, rng=request.seed)
    days = np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]").repeat(4)
    lengths = rng.normal(120, 2, len(days)) + 2 * (days >= np.datetime64("2025-09-01"))
    parts = {"day": days, "length": lengths, "width": rng.normal(40, 1, len(days))}
    changed = mm.changepoints(parts, time="day", rng=request.seed)
    if request.json:
        results = {"compare": differ.to_dict(), "depend": depend.to_dict(), "changes": changed.to_dict()}
        say_json({"data": "generated"} | results)
        return
    for truth, result in ((_DIFFERENCE, differ), (_DEPENDENCE, depend)):
        say(f"Generated data. {truth}\n\n{result}\n")
    say(f"Generated over time. {_CHANGE}\n\n{changed}\n")
    say("On your own files: meanmap compare A.csv B.csv, meanmap depend FILE --x COLS --y COLS,")
    say("or meanmap changes FILE --time COLUMN")
