"""Which columns changed, by how much, and what that is in their own units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.sample import Kind, Name, Sample
from meanmap.inference.column_sizes import column_effects, described_rows, level_shares, summaries
from meanmap.inference.two_sample.views import sample_view
from meanmap.kernels.automatic import Automatic, Scaling
from meanmap.nulls.adaptive import Panel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.partition import Partition
from meanmap.rows.structure import Structure
from meanmap.views.encoder import Encoder
from meanmap.views.far import FarView
from meanmap.views.marginal import ColumnView, VectorView
from meanmap.views.ranks import SHAPE

_MOST_DRAWS = 19_999
_VIEWS = (ColumnView, VectorView, FarView)
_FAR_SHARE = 0.25
"""What a column's far values are worth together, beside 1 for its centre, spread and shape."""


@dataclass(frozen=True)
class ColumnChange:
    """One column. Each tuple has an entry for each sample."""

    name: Name
    kind: str
    pvalue: float
    """Adjusted: the chance of any false alarm among all columns is at most the level used."""
    effect: float
    """The largest change from the first sample, in spreads of that sample, as the gate measures it."""
    interval: tuple[float, float]
    """An approximate 95% interval for `effect`."""
    aspect: str
    """The clearest change: in "centre", "spread", "shape", "shares", "missing values" or "far values"."""
    missing: tuple[float, ...]
    centre: tuple[float, ...] = ()
    """The median, or the mean direction of an angle."""
    mean: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    """The standard deviation, which is circular for an angle."""
    shares: dict[Any, tuple[float, ...]] | None = None
    """For categories, and for whole numbers whose shares changed, those that moved most."""
    far: tuple[float, ...] = ()
    """If far values changed: the share of rows that lie beyond `usual`."""
    usual: tuple[float, float] | None = None
    """The range that they lie beyond. It is open at one end."""


def column_changes(
    pooled: Sample,
    sizes: tuple[int, ...],
    bins: Partition,
    options: Options,
    periods: Mapping[Name, float],
    structure: Structure,
    encoded: tuple[Encoder, Mapping[str, Floats]] | None,
) -> dict[Name, ColumnChange]:
    """Strongest first. A column of vectors is one entry.

    Columns with `periods` are angles, which are described in their own units. `encoded` is the test's own
    encoder and its sums over `bins`, if it has them.
    """
    degree = np.array([periods.get(name, 360) for name in pooled.names]) / 360
    if periods:
        angles: dict[int, Kind] = dict.fromkeys(map(pooled.position, periods), "angle")
        pooled = replace(pooled, values=pooled.host / degree, kinds={**pooled.kinds, **angles})
    encoder, sums = encoded or _encode(pooled, bins)
    titles = encoder.space.schema.titles
    places = {title: j for j, title in reversed(list(enumerate(titles)))}
    entry = np.array([places[title] for title in titles])
    pvalues, clearest = _evidence(encoder, sums, bins, options, entry)

    effects = column_effects(pooled, sizes, structure, _farthest_samples(encoder, sums, bins), options)
    for j in {places[name] for name in pooled.vectors.values()}:
        effects[:, j] = np.sqrt(np.mean(effects[:, entry == j] ** 2, axis=1))
    parts = described_rows(pooled, sizes, structure.weights)
    missing, centre, mean, spread = summaries(pooled, parts, degree).transpose(1, 2, 0).tolist()

    changes, order = {}, np.lexsort([-effects[0], pvalues])
    for j in order[entry[order] == order].tolist():
        view, member = clearest.get(j, (None, 0))
        kind: str = pooled.kind(j)
        aspect = view.aspect(member) if view else "centre"
        details: dict[str, Any] = {
            "centre": tuple(centre[j]),
            "mean": tuple(mean[j]),
            "spread": tuple(spread[j]),
        }
        if j in pooled.vectors:
            kind, aspect, details = "vector", "shape", {}
        elif j in pooled.levels:
            aspect, details = "shares", {"shares": level_shares(pooled, j, parts)}
        elif aspect == "shares":
            details["shares"] = level_shares(pooled, j, parts)
        elif isinstance(view, FarView):
            shares = view.share_beyond(member, _sample_means(sums[view.name][:, [member]], bins)[:, 0])
            details |= {"far": tuple(shares.tolist()), "usual": view.usual(member)}
        effect, low, high = effects[:, j].tolist()
        changes[titles[j]] = ColumnChange(
            titles[j], kind, float(pvalues[j]), effect, (low, high), aspect, tuple(missing[j]), **details
        )
    return changes


def _encode(pooled: Sample, bins: Partition) -> tuple[Encoder, Mapping[str, Floats]]:
    """These views use no distances, so any bandwidth and landmarks will do."""
    names, kernel = [view.name for view in _VIEWS], Automatic(1.0, Scaling.of(pooled))
    encoder = Encoder.fit(pooled, names, kernel, unseen=False, landmarks=2, smooth=1)
    return encoder, encoder.sums(pooled, bins.labels, len(bins), bins.weights)


def _evidence(
    encoder: Encoder, sums: Mapping[str, Floats], bins: Partition, options: Options, entry: Ints
) -> tuple[Floats, dict[int, tuple[ColumnView | VectorView | FarView, int]]]:
    """The p-value and the clearest member of each `entry`, which is a column or the first of a vector."""
    views = [view for view in encoder.fitted if isinstance(view, _VIEWS)]
    if not views:
        return np.ones(len(entry)), {}
    options = replace(options, n_resamples=min(options.n_resamples, _MOST_DRAWS))
    searched = [sample_view(view, sums[view.name], bins, lambda _: ("", None)) for view in views]
    panel = Panel(searched, bins.arrange, bins.group, options)
    subjects = entry[np.concat([view.subjects for view in views])]
    shares = np.concat([_shares_within_entries(view, entry) for view in views])
    members = [(view, member) for view in views for member in range(len(view.subjects))]
    # As in the test itself, half the weight lets the plainer of two clear members explain the change.
    weakest_first = np.argsort(panel.evidence(bins.group.given)[:, 0] + np.log(shares) / 2).tolist()
    clearest = {int(subjects[i]): members[i] for i in weakest_first}
    for subject, (view, member) in clearest.items():
        if isinstance(view, ColumnView) and view.aspect(member) == "shape":
            clearest[subject] = view, _largest_aspect(view, member, sums[view.name], bins)
    return panel.adjusted_pvalues(subjects, shares, len(entry)), clearest


def _largest_aspect(view: ColumnView, shape: int, sums: Floats, bins: Partition) -> int:
    """In a series, the shape is often the surest sign of a far larger change of centre or spread."""
    features = view.features
    own = np.flatnonzero((features.column == view.subjects[shape]) & (features.aspect <= SHAPE))
    squares = bins.sample_sizes @ _sample_means(bins.centred(sums[:, own]), bins) ** 2
    members = np.searchsorted(features.members, own, side="right") - 1
    return int(np.bincount(members, squares).argmax())


def _shares_within_entries(view: ColumnView | VectorView | FarView, entry: Ints) -> Floats:
    subjects = entry[view.subjects]
    if isinstance(view, FarView):
        return _FAR_SHARE * view.shares / np.bincount(subjects)[subjects]
    return view.shares / np.bincount(entry)[subjects] if isinstance(view, ColumnView) else view.shares


def _sample_means(sums: Floats, bins: Partition) -> Floats:
    members = bins.owners == np.arange(len(bins.sample_sizes))[:, None]
    return np.asarray(members @ sums / bins.sample_sizes[:, None])


def _farthest_samples(encoder: Encoder, sums: Mapping[str, Floats], bins: Partition) -> Ints:
    """For each column, the sample that differs most from the first."""
    width, view = len(encoder.names), encoder.views.get("columns")
    if view is None:
        return np.ones(width, np.intp)
    means, column = _sample_means(bins.centred(sums["columns"]), bins), view.columns[:, 0]
    return np.asarray(
        1 + np.argmax([np.bincount(column, (own - means[0]) ** 2, width) for own in means[1:]], 0)
    )
