"""MMD² between all levels of a column, and HSIC between all columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.missing import NanPolicy, complete_rows
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.sums import bin_sums, pass_work
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_choice, listing
from meanmap.inference import formulas
from meanmap.inference.column_hsic import column_hsic, whole_columns
from meanmap.inference.estimator_inputs import checked_options, fitted_points
from meanmap.inference.levels import Levels
from meanmap.inference.results import plain
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.base import check_gaps
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.presentable import Presentable, require
from meanmap.primitives.arrays import Floats, Ints

Estimator = Literal["unbiased", "biased"]
MOST_LABELS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Matrix(Presentable):
    """A number for each pair. `matrix[a, b]` looks one up, and `plot()` draws a clustered heat map."""

    statistic: str
    """"MMD²", "HSIC" or "normalised HSIC"."""
    values: Floats
    """Symmetric, with a row for each label."""
    labels: tuple[Any, ...]
    """The levels, or the columns' names."""
    kernel: Any
    """The fitted kernel, or for HSIC the kernel as it was fitted to each column."""
    notes: tuple[str, ...]

    def __getitem__(self, pair: tuple[Any, Any]) -> float:
        if absent := [label for label in pair if label not in self.labels]:
            raise KeyError(absent[0])
        return float(self.values[tuple(map(self.labels.index, pair))])

    @property
    def order(self) -> Ints:
        """Positions in `labels`, with like ones side by side, from clustering by average linkage."""
        from scipy.cluster.hierarchy import leaves_list, linkage

        own = self.values.diagonal()
        # Both are distances in the kernel's space: between embeddings, or between centred Gram matrices.
        squared = self.values if self.statistic == "MMD²" else own[:, None] + own - 2 * self.values
        distances = np.sqrt(squared[np.triu_indices(len(own), 1)].clip(0))
        return np.asarray(leaves_list(linkage(distances, "average")))

    def to_frame(self) -> Any:
        """The values as a pandas frame, with the labels along both axes."""
        require("pandas", "to_frame() needs pandas. Run: pip install pandas")
        import pandas as pd

        return pd.DataFrame(self.values, index=list(self.labels), columns=list(self.labels), copy=True)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        shown = {name: getattr(self, name) for name in ("statistic", "labels", "values", "notes")}
        return dict(plain({**shown, "kernel": repr(self.kernel)}))

    @property
    def _presenter_module(self) -> str:
        return "matrix"


def mmd2_matrix(
    table: Any,
    by: Any,
    levels: Sequence[Any] | None = None,
    *,
    kernel: KernelLike | None = None,
    estimator: Estimator = "unbiased",
    approximation: Approximation = "auto",
    rank: int | None = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    layer: str | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Matrix:
    """`mmd2` between the rows of every two levels of `by`, from one pass, under one kernel for all rows.

    The result has `values`, with a diagonal of 0, and `labels`.

    Parameters
    ----------
    table, by, levels
        The rows, a column's name or one label a row, and which levels to take in what order: at most 5,000.
    kernel
        None scales the columns and matches categories. A named kernel sees the data as given.
    estimator
        "unbiased" leaves out each row with itself, and may be negative. "biased" does not.
    approximation, rank
        "auto" takes `rank` Nyström features for a long job. Also "nystrom", "fourier", or None for never.
    columns, exclude
        Use exactly these columns, or leave these out. Identifiers and dates are left out unless named.
    layer
        For an AnnData, the entry of its `layers` or `obsm` to use in place of `X`.
    nan_policy
        "auto" lets the automatic kernel compare what is missing, and raises for others. Or "raise", "omit".
    workers, rng
        The threads (-1 is one a core), and the seed of Fourier features.

    >>> from meanmap.kernels import Linear
    >>> matrix = mmd2_matrix([0, 2, 3, 5, 9, 9], list("aabbcc"), kernel=Linear(), estimator="biased")
    >>> matrix.labels, round(matrix["a", "b"], 9)
    (('a', 'b', 'c'), 9.0)
    """
    check_choice("estimator", estimator, ("unbiased", "biased"))
    generator = checked_options(approximation, rank, nan_policy, rng)
    with using_workers(workers), near(table):
        (chosen,) = kernels_for(kernel, 1)
        split = Levels.of(table, by, levels, MOST_LABELS, layer=layer)
        rows, members, notes = split.measured(chosen, columns, exclude, nan_policy)
        least = 1 + (estimator == "unbiased")
        if small := [level for level, own in members.items() if len(own) < least]:
            members = {level: own for level, own in members.items() if len(own) >= least}
            notes.append(
                f"Left out level {listing(small)}: the {estimator} MMD² needs at least {least} rows."
            )
        if len(members) < 2:
            raise InputError(f"Fewer than 2 levels have the {least} rows that the {estimator} MMD² needs.")
        rows = rows.take(np.concat(list(members.values())))
        fitted, counts = chosen.adapt(rows), np.array([len(own) for own in members.values()])
        (points,), _ = fitted_points(
            [fitted], [rows], lambda each: pass_work(each[0]), approximation, rank, generator
        )
        sums = bin_sums(points, np.append(0, np.cumsum(counts)))
    if approximation == "auto" and isinstance(points, MappedPoints):
        notes.append("With so many rows, the kernel was approximated by Nyström features.")
    between, own = sums.between[0], sums.between[0].diagonal()
    if estimator == "biased":
        own = own + sums.diagonal[0]
        values = formulas.mmd2_biased(own[:, None], own, between, counts[:, None], counts).clip(0)
    else:
        values = formulas.mmd2_unbiased(own[:, None], own, between, counts[:, None], counts)
    upper = np.triu(values, 1)
    return Matrix("MMD²", upper + upper.T, tuple(members), fitted, tuple(notes))


def hsic_matrix(
    table: Any,
    *,
    kernel: KernelLike | None = None,
    estimator: Estimator = "unbiased",
    normalize: bool = True,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    layer: str | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
) -> Matrix:
    """`hsic` between every two columns of `table`: a correlation matrix that sees any kind of dependence.

    Parameters
    ----------
    kernel
        It is fitted to each column on its own. None takes numbers and categories.
    estimator
        "unbiased" may be negative. "biased" is tr(KHLH)/n².
    normalize
        Whether independent columns get about 0 and equal ones get 1, as by default.
    columns, exclude
        Use exactly these columns, or leave these out. Identifiers and dates are left out unless named.
    layer
        For an AnnData, the entry of its `layers` or `obsm` to use in place of `X`.
    nan_policy
        To the automatic kernel being missing is a value, so that all pairs have the same rows. "omit" drops
        incomplete rows, and "raise" refuses them.
    workers
        The threads (-1 is one a core).

    >>> x = np.linspace(-1, 1, 50)
    >>> hsic_matrix({"x": x, "twice": 2 * x, "square": x**2}).values[0].round(1)
    array([1. , 1. , 0.3])
    """
    check_choice("estimator", estimator, ("unbiased", "biased"))
    checked_options(None, None, nan_policy, None)
    with using_workers(workers):
        (chosen,) = kernels_for(kernel, 1)
        (rows,), notes = chosen_columns(
            [as_sample(table, "the table", layer=layer)], chosen, columns, exclude
        )
        notes = [*rows.notes, *notes]
        if not 2 <= len(names := whole_columns(rows)) <= MOST_LABELS:
            raise InputError(f"A matrix takes from 2 to {MOST_LABELS:,} columns, not {len(names):,}.")
        check_gaps(chosen, rows, nan_policy)
        if nan_policy == "omit" and (kept := complete_rows([rows])) is not None:
            notes.append(f"Dropped {len(rows) - len(kept):,} incomplete rows.")
            rows = rows.take(kept)
        elif gappy := [name for name, gaps in zip(rows.names, rows.gaps, strict=True) if gaps]:
            notes.append(f"Being missing counts as a value in column {listing(gappy)}.")
        check_rows(rows, 4, "a matrix of HSIC")
        variables = [rows.select([name]).on_host() for name in names]
        kernels = tuple(chosen.adapt(variable) for variable in variables)
        values, more = column_hsic(kernels, variables, unbiased=estimator == "unbiased", normalize=normalize)
    return Matrix("normalised HSIC" if normalize else "HSIC", values, names, kernels, (*notes, *more))
