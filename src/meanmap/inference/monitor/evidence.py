"""Reading an alarm's scores: since when, and in which columns."""

from __future__ import annotations

import numpy as np

from meanmap.inference.monitor.model import Model, window_statistics
from meanmap.primitives.arrays import Floats


def likeliest_length(model: Model, scores: Floats, member: int) -> int:
    """The number of latest steps in which a member's statistic is largest."""
    lengths = np.arange(1, min(len(scores), model.thresholds.windows[-1]) + 1)
    statistics = window_statistics(model.features, scores, np.full(len(lengths), len(scores)), lengths)
    return int(lengths[statistics[member].argmax()])


def finding(model: Model, member: int) -> str:
    """What a member looks at, in words."""
    members = [
        (view, own) for view in model.features.encoder.views.values() for own in range(len(view.weights))
    ]
    view, own = members[member]
    return view.words(own, model.intake.schema.titles)


def column_strengths(model: Model, ratios: Floats) -> Floats:
    """From each member's score to each column's.

    A change in one column also moves its products with all others, so a pair counts only if neither of its
    columns explains it alone.
    """
    strengths = ratios[model.column_members].max(axis=0)
    paired = model.subjects[:, 1] >= 0
    pairs, own = model.subjects[paired], ratios[paired]
    news = strengths[pairs].max(axis=1, initial=0) < np.minimum(own / 2, 1)
    np.maximum.at(strengths, pairs[news].ravel(), own[news].repeat(2))
    return np.asarray(strengths)
