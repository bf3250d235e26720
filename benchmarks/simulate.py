"""Running a seeded simulation on all cores."""

import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

_trial = None


def _run(seed):
    return _trial(np.random.default_rng(seed))


def simulate(name, trial, runs):
    """`trial(rng)` for each run, with seeds that follow from `name`."""
    global _trial
    _trial = trial
    seeds = [(zlib.crc32(name.encode()), run) for run in range(runs)]
    first = _run(seeds[0])  # loads data and compiled code once, before the fork
    with ProcessPoolExecutor(os.cpu_count(), get_context("fork")) as pool:
        return np.array([first, *pool.map(_run, seeds[1:], chunksize=20)])
