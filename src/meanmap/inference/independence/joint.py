"""The test of joint independence (Pfister, Bühlmann, Schölkopf and Peters 2018).

Every variable but the first has its blocks of rows permuted on its own. These moves form a group, so the
level is exact. Rows that cannot swap take the null of `joint_influence.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.convert import as_samples, check_paired
from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.approximation import full_points
from meanmap.engine.pages import over_pages
from meanmap.errors import InputError, option
from meanmap.inference.formulas import dhsic
from meanmap.inference.independence.dependence import Dependence
from meanmap.inference.independence.joint_influence import influence_sums
from meanmap.inference.independence.joint_statistics import Classes, GramForm, LandmarkForm, stored_gram
from meanmap.inference.independence.layout import Layout, draws_of, layout_of
from meanmap.inference.independence.products import Bins
from meanmap.inference.intervals import Interval
from meanmap.inference.notes import feature_notes
from meanmap.inference.question import Measurement
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.nulls.adaptive import View
from meanmap.nulls.permutation import Group
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import MOST_BLOCKS, Blocks
from meanmap.rows.structure import Structure
from meanmap.views.space import at_rung, scale_in_words

_RANK, _MOST_RANK = 128, 1024
_GATHER_WORK = 20.0
_MOST_STORED_CELLS = 2**27
_SCALE_ROWS = 512
_NARROW = 2


@dataclass(frozen=True)
class JointWitness:
    """The joint embedding less the product of the marginal ones. Call it on rows of every variable."""

    kernels: tuple[Kernel, ...]
    tables: tuple[Sample, ...]
    norm: float

    def __call__(self, *rows: Any) -> Floats:
        if len(rows) != len(self.kernels):
            raise InputError(f"This witness takes rows of {len(self.kernels)} variables, not {len(rows)}.")
        samples = as_samples(rows)
        check_paired(samples, "The witness")

        def page(cut: slice) -> Floats:
            pairs = zip(self.kernels, samples, self.tables, strict=True)
            grams = np.array([kernel(new.take(cut), old) for kernel, new, old in pairs])
            return np.asarray(grams.prod(axis=0).mean(axis=1) - grams.mean(axis=2).prod(axis=0))

        values = over_pages(page, len(samples[0]), 2**22 // len(self.tables[0]))
        return np.asarray(np.concat(list(values)) / (self.norm or 1.0))


@dataclass(frozen=True)
class Joining(Dependence):
    norms: tuple[tuple[tuple[Kernel, ...], float], ...] = ()
    """For each set of kernels that was tried, the norm of the difference of the embeddings."""

    def measure(self) -> Measurement:
        options, variables = self.options, tuple(variable.on_host() for variable in self.variables)
        ladder = self._ladder(variables)
        forms, layout = _forms(ladder, variables, self.structure, options)
        base, noise = forms[0], np.array([form.noise for form in forms])
        observed = [float(form(base.classes.shuffles.given)[0]) for form in forms]
        statistic, doubt, scale = observed[0] * (observed[0] > base.noise), None, 1.0
        group: Group = base.classes.shuffles
        arrange: Callable[[Any], Any] = np.asarray
        drawn: Callable[[Any], Floats] = partial(_stacked, forms)
        width, work = base.width, len(forms) * base.work
        if isinstance(layout, Bins):
            steady = tuple(variable.on_host() for variable in self.paired.steady)
            sums = [
                influence_sums(each, steady, layout, options.rank or _RANK) for each in self._ladder(steady)
            ]
            norms, (group, arrange) = layout.norms(*sums), draws_of(layout)
            drawn, width, work, noise, doubt = norms, len(layout), norms.work, norms.noise, norms.doubt
            scale = layout.scale_to(statistic, norms)
        view: View[Any] = View(
            drawn,
            np.ones(len(ladder)),
            noise,
            lambda member: (scale_in_words(_NARROW * member), ladder[member]),
            width,
            work,
        )
        mapped, lengths = isinstance(base, LandmarkForm), np.sqrt(np.maximum(observed, 0)).tolist()
        notes = feature_notes(options, options.rank or _RANK) if mapped else []
        return Measurement(
            question=replace(self, kernels=ladder[0], norms=tuple(zip(ladder, lengths, strict=True))),
            kernel=ladder[0],
            statistic=statistic,
            effect=_effect(statistic, ladder[0], variables),
            group=group,
            arrange=arrange,
            views=[view],
            approximation="nystrom" if mapped else None,
            notes=self.notes(bool(self.paired.drifting)) + notes,
            doubt=doubt,
            scale=scale,
        )

    def _ladder(self, variables: tuple[Sample, ...]) -> list[tuple[Kernel, ...]]:
        """Wide kernels are ruled by the relations between pairs, so the search adds narrow ones."""
        kernels = self.adapted(variables)
        narrow = [at_rung(each, _NARROW) for each in kernels if self.search and isinstance(each, Automatic)]
        return [kernels, tuple(narrow)] if narrow else [kernels]

    def witness(self, kernel: tuple[Kernel, ...]) -> JointWitness:
        norm = next(norm for own, norm in self.norms if own is kernel)
        return JointWitness(kernel, tuple(table.on_host() for table in self.tables), norm)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        raise InputError("A confidence interval is defined for two variables only. Test them in pairs.")


def check_joint(options: Options, given: Any, strata: Any) -> None:
    refused = {
        "given": given is not None,
        "strata": strata is not None,
        option("method", options.method): options.method != "permutation",
        option("approximation", "fourier"): options.approximation == "fourier",
    }
    for name in (name for name, used in refused.items() if used):
        raise InputError(f"The option {name} is for two variables only. Leave it out, or test them in pairs.")
    if (options.rank or 0) > _MOST_RANK:
        raise InputError(f"With three or more variables rank is at most {_MOST_RANK}, not {options.rank}.")


def _forms(
    ladder: Sequence[Sequence[Kernel]], variables: Sequence[Sample], structure: Structure, options: Options
) -> tuple[Sequence[GramForm | LandmarkForm], Layout]:
    """The statistic under each set of kernels, on the same blocks. Rows that cannot swap are one block."""
    count, order = len(variables[0]), len(variables)
    full = full_points(
        options.approximation,
        variables,
        lambda own: [k.points(v) for kernels in ladder for k, v in zip(kernels, own, strict=True)],
        lambda points: _GATHER_WORK * 2000 * count**2 * len(points),
    )
    layout = layout_of(variables, structure, count if full else MOST_BLOCKS)
    blocks = layout if isinstance(layout, Blocks) else Blocks.whole(count)
    if full is None:
        return [LandmarkForm.of(each, variables, blocks, options.rank or _RANK) for each in ladder], layout
    if count**2 * len(full) > _MOST_STORED_CELLS:
        raise InputError(
            f"The full joint test cannot store {len(full)} matrices of {count:,} × {count:,}."
            f" Use {option('approximation', 'auto')}."
        )
    classes = Classes.of(blocks, order, len(blocks))
    return [GramForm.of(full[start : start + order], classes) for start in range(0, len(full), order)], layout


def _stacked(forms: Sequence[GramForm | LandmarkForm], draws: Ints) -> Floats:
    return np.stack([form(draws) for form in forms])


def _effect(statistic: float, kernels: Sequence[Kernel], variables: Sequence[Sample]) -> float:
    """dHSIC less its bias, over the geometric mean of each variable's dHSIC with copies of itself."""
    order, selves, own, typical = len(kernels), [], [], []
    for kernel, variable in zip(kernels, variables, strict=True):
        gram = stored_gram(kernel.points(subsample(variable, _SCALE_ROWS)))
        means = gram.mean(axis=0)
        selves.append(dhsic(np.mean(gram**order), np.mean(means**order), [means.mean()] * order))
        own.append(gram.diagonal().mean())
        typical.append(means.mean())
    alone = sum(np.prod(np.where(np.arange(order) == v, own, typical)) for v in range(order))
    bias = (np.prod(own) - alone + (order - 1) * np.prod(typical)) / len(variables[0])
    varying = [each for each in selves if each > 1e-12 * max(selves) > 0]
    if len(varying) < 2:
        return 0.0
    return float(np.clip((statistic - bias) / np.exp(np.mean(np.log(varying))), 0, 1))
