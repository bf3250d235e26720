"""The test of joint independence (Pfister, Bühlmann, Schölkopf and Peters 2018).

Every variable but the first has its blocks of rows permuted on its own. These moves form a group, so the
level is exact.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.convert import as_samples
from meanmap.data.sample import Name, Sample
from meanmap.data.subsample import subsample
from meanmap.engine.tiles import stripes
from meanmap.errors import InputError
from meanmap.inference.estimator_inputs import check_paired
from meanmap.inference.formulas import dhsic
from meanmap.inference.independence.inputs import DEPENDENCE, Paired
from meanmap.inference.independence.joint_statistics import GramForm, LandmarkForm, Teams, stored_gram
from meanmap.inference.intervals import Interval
from meanmap.inference.results import TestResult
from meanmap.inference.route import distinct, feature_notes, full_points, kernel_notes
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.nulls.adaptive import Panel, View
from meanmap.nulls.permutation import Ranking, Resampler
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import make_blocks
from meanmap.rows.structure import Structure
from meanmap.views.geometry import at_rung, scale_in_words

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
        values = []
        for cut in stripes(len(samples[0]), max(1, 2**22 // len(self.tables[0]))):
            grams = np.array(
                [
                    k(new.take(cut), old)
                    for k, new, old in zip(self.kernels, samples, self.tables, strict=True)
                ]
            )
            values.append(grams.prod(axis=0).mean(axis=1) - grams.mean(axis=2).prod(axis=0))
        return np.asarray(np.concat(values) / (self.norm or 1.0))


@dataclass(frozen=True)
class Joining:
    paired: Paired
    norm: float
    """Of the difference of the embeddings, under the view's kernels."""

    def witness(self, kernels: tuple[Kernel, ...]) -> JointWitness:
        return JointWitness(kernels, tuple(table.on_host() for table in self.paired.tables), self.norm)

    def columns(self) -> Mapping[Name, Any]:
        return {}

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        raise InputError("A confidence interval is defined for two variables only. Test them in pairs.")


def check_joint(options: Options, given: Any, strata: Any) -> None:
    refused = {
        "given": given is not None,
        "strata": strata is not None,
        f"method={options.method!r}": options.method != "permutation",
        "approximation='fourier'": options.approximation == "fourier",
    }
    for option in (option for option, used in refused.items() if used):
        raise InputError(
            f"The option {option} is for two variables only. Leave it out, or test them in pairs."
        )
    if (options.rank or 0) > _MOST_RANK:
        raise InputError(f"With three or more variables rank is at most {_MOST_RANK}, not {options.rank}.")


def run_joint(paired: Paired, kernels: Sequence[Kernel], search: bool, options: Options) -> TestResult:
    variables, count = [variable.on_host() for variable in paired.variables], len(paired)
    notes = [note for k, v in zip(kernels, variables, strict=True) for note in kernel_notes(k, v)]
    kernels = tuple(kernel.adapt(variable) for kernel, variable in zip(kernels, variables, strict=True))
    # Wide kernels are ruled by the relations between pairs, so the search adds narrow ones.
    narrow = [at_rung(kernel, _NARROW) for kernel in kernels if search and isinstance(kernel, Automatic)]
    ladder = [kernels, tuple(narrow)] if narrow else [kernels]
    forms = _forms(ladder, variables, paired.structure, options)
    base, mapped = forms[0], isinstance(forms[0], LandmarkForm)
    notes += feature_notes(options, options.rank or _RANK) * mapped
    shuffles = base.teams.shuffles
    observed = float(base(np.arange(len(shuffles.classes))[None])[0])
    statistic, view = observed if observed > base.noise else 0.0, None
    if narrow:
        scales: View[Ints] = View(
            lambda draws: np.stack([form(draws) for form in forms]),
            np.full(2, 0.5),
            np.array([form.noise for form in forms]),
            lambda member: (scale_in_words(_NARROW * member), ladder[member]),
            base.width,
            2 * base.work,
        )
        null, view = Panel([scales], np.asarray, shuffles, options).rank()
    else:
        resampler = Resampler(shuffles, options, base.width, base.work)
        null = Ranking.of(resampler.scores(base), base.noise, resampler.enumerates).rescaled(statistic)
    words, view_kernels = view or (scale_in_words(0), kernels)
    seen = forms[view_kernels is not kernels](np.arange(len(shuffles.classes))[None])
    return TestResult(
        wording=DEPENDENCE,
        labels=paired.labels,
        sizes=(count,) * len(variables),
        kernel=kernels,
        statistic=statistic,
        effect=_effect(statistic, kernels, variables),
        view=words,
        method=options.method,
        approximation="nystrom" if mapped else None,
        rows=paired.structure.kind,
        seed=options.seed,
        notes=distinct([*paired.notes, *notes]),
        null=null,
        question=Joining(paired, max(float(seen[0]), 0) ** 0.5),
        view_kernel=view_kernels,
    )


def _forms(
    ladder: Sequence[Sequence[Kernel]], variables: Sequence[Sample], structure: Structure, options: Options
) -> Sequence[GramForm | LandmarkForm]:
    """The statistic under each set of kernels, on the same blocks."""
    count, order = len(variables[0]), len(variables)
    full = full_points(
        options,
        variables,
        lambda own: [k.points(v) for kernels in ladder for k, v in zip(kernels, own, strict=True)],
        lambda points: _GATHER_WORK * 2000 * count**2 * len(points),
    )
    if full is None:
        blocks, rank = make_blocks(count, structure, options.stream("blocks")), options.rank or _RANK
        return [LandmarkForm.of(each, variables, blocks, rank, options.stream("features")) for each in ladder]
    if count**2 * len(full) > _MOST_STORED_CELLS:
        raise InputError(
            f"The full joint test cannot store {len(full)} matrices of {count:,} × {count:,}."
            " Use approximation='auto'."
        )
    blocks = make_blocks(count, structure, options.stream("blocks"), single_rows=count)
    teams = Teams.of(blocks, order, len(blocks))
    return [GramForm.of(full[start : start + order], teams) for start in range(0, len(full), order)]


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
