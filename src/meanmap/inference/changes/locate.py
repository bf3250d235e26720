"""Where a change lies, by the likelihood ratios of a classifier that has not seen the row it judges."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeAlias

import numpy as np

from meanmap.inference.changes.features import standardised
from meanmap.inference.changes.search import Split
from meanmap.primitives.arrays import Floats, Ints

Classifier: TypeAlias = Callable[[np.ndarray], Iterator[Floats]]

_RIDGES = (0.03, 0.3, 3.0)
"""As multiples of the mean eigenvalue."""
_RIDGE_ROWS = 1536
_RIDGE_FEATURES = 192
_THRESHOLDS = (1.5, 3.0)
_MOST_RATIO = 6.0
"""No row is certain of its side, so that a stray one cannot pull the change far."""
_PASSES = 3


def locate(values: Floats, simple: Ints, split: int, allowed: Ints, pvalue: float) -> Split:
    """The likeliest of the `allowed` splits of (rows, features) `values`, starting from a rough one.

    Few rows teach too little of all features, so the `simple` ones are also tried alone.
    """
    scores = standardised(values)
    found = Split(int(allowed[abs(allowed - split).argmin()]), int(allowed[0]), int(allowed[-1]), pvalue)
    if len(scores) <= _RIDGE_ROWS:
        return _refined(
            scores, found, allowed, [_ridge(each, split) for each in (scores, scores[:, simple]) if each.size]
        )
    found = _refined(scores, found, allowed, [])
    if found.high - found.low > _RIDGE_ROWS / 16:
        return found  # The change is too faint to be learnt from the rows near it alone.
    start = int(np.clip(found.position - _RIDGE_ROWS // 2, 0, len(scores) - _RIDGE_ROWS))
    near = allowed[(allowed > start) & (allowed < start + _RIDGE_ROWS)]
    return locate(
        values[start : start + _RIDGE_ROWS], simple, found.position - start, near - start, pvalue
    ).moved(start)


def _refined(scores: Floats, found: Split, allowed: Ints, ridges: Sequence[Classifier]) -> Split:
    for _ in range(_PASSES):
        after = np.arange(len(scores)) >= found.position
        predictions = chain(_thresholded(scores, after), *(ridge(after) for ridge in ridges))
        ratios = [_log_ratios(each, after) for each in predictions]
        profiles = [np.cumsum(each[::-1])[::-1][allowed] - each.sum() / 2 for each in ratios]
        best = max(profiles, key=np.max)
        if not best.any():
            break
        before, found = found, Split.likeliest(allowed, best, found.pvalue)
        if abs(found.position - before.position) <= len(scores) // 100:
            break
    return found


def _contrast(after: np.ndarray) -> Floats:
    """The unit vector that compares the means of both sides."""
    centred = after - after.mean()
    return np.asarray(centred / np.linalg.norm(centred), np.float32)


def _thresholded(scores: Floats, after: np.ndarray) -> Iterator[Floats]:
    """Each row along the features whose means differ, for changes that few of them show."""
    contrast = _contrast(after)
    differences = contrast @ scores
    strongest = np.argsort(-abs(differences))[:64]
    scores = scores[:, strongest]
    left_out = differences[strongest] - contrast[:, None] * scores * (len(scores) / (len(scores) - 1))
    for threshold in _THRESHOLDS:
        yield np.einsum("ij,ij->i", left_out - left_out.clip(-threshold, threshold), scores)


def _ridge(scores: Floats, split: int) -> Classifier:
    """From labels to their leave-one-out predictions by ridge regression, at several penalties."""
    if scores.shape[1] > _RIDGE_FEATURES and len(scores) > _RIDGE_FEATURES:
        # Chosen with the labels, which flatters the rough split a little, but saves most of the time.
        differences = abs(_contrast(np.arange(len(scores)) >= split) @ scores)
        scores = scores[:, np.argsort(-differences)[:_RIDGE_FEATURES]]
    if len(scores) <= scores.shape[1]:
        sizes, vectors = np.linalg.eigh(scores @ scores.T)
    else:
        sizes, directions = np.linalg.eigh(scores.T @ scores)
        vectors = scores @ (directions / np.sqrt(np.maximum(sizes, 1e-5 * sizes[-1] + 1e-30)))
    sizes = np.maximum(sizes, 0)
    shrinkages = np.array([sizes / (sizes + ridge * sizes.mean() + 1e-30) for ridge in _RIDGES], np.float32)
    # The intercept's share matters: without it, centred rows betray the label of the one left out.
    leverages = np.minimum(shrinkages @ np.square(vectors).T + 1 / len(scores), 0.999)

    def predictions(after: np.ndarray) -> Iterator[Floats]:
        contrast = _contrast(after)
        fitted = (shrinkages * (contrast @ vectors)) @ vectors.T
        yield from (fitted - leverages * contrast) / (1 - leverages)

    return predictions


def _log_ratios(predictions: Floats, after: np.ndarray) -> Floats:
    """For each row, the log-likelihood of the later side less that of the earlier, for normal predictions."""
    early, late = predictions[~after].mean(), predictions[after].mean()
    variance = np.mean((predictions - np.where(after, late, early)) ** 2) + 1e-12
    ratios = max(late - early, 0) / variance * (predictions - (early + late) / 2)
    return np.asarray(ratios.clip(-_MOST_RATIO, _MOST_RATIO), np.float64)
