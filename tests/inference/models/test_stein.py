import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.kernels import Gaussian, InverseMultiquadric, Laplace

KERNELS = [Gaussian(1.3), InverseMultiquadric(0.7), InverseMultiquadric(2.0, exponent=0.3)]


def stein_gram(kernel, x, scores, step=1e-4):
    """The definition, with each derivative as a central difference."""
    gram = scores @ scores.T * kernel(x)
    for j, shift in enumerate(step * np.eye(x.shape[1])):
        first = (kernel(x + shift, x) - kernel(x - shift, x)) / (2 * step)
        both = sum(a * b * kernel(x + a * shift, x + b * shift) for a in (1, -1) for b in (1, -1))
        gram += first * scores[:, j] + (first * scores[:, j]).T + both / (4 * step**2)
    return gram


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_both_estimates_are_those_of_the_definition(kernel):
    x, scores = np.random.default_rng(0).normal(size=(2, 300, 3))
    gram = stein_gram(kernel, x, scores)
    assert mm.ksd2(x, scores, kernel=kernel, estimator="biased") == pytest.approx(gram.mean(), rel=1e-5)
    assert mm.ksd2(x, scores, kernel=kernel) == pytest.approx(gram[~np.eye(300, dtype=bool)].mean(), rel=1e-5)


def test_the_default_ignores_units_and_matches_columns_by_name():
    x, units = np.random.default_rng(1).normal(0.5, 1, (100, 2)), np.array([1e-6, 1e9])
    frame = pd.DataFrame(x * units + 7 * units, columns=["a", "b"])
    moved = mm.ksd2(frame, lambda rows: (-(rows / units - 7) / units)[["b", "a"]])
    assert moved == pytest.approx(mm.ksd2(x, -x))


def test_gradients_reach_the_rows_the_model_and_the_bandwidth():
    torch = pytest.importorskip("torch")
    x = torch.tensor(np.random.default_rng(2).normal(size=(8, 2)), requires_grad=True)
    mean, bandwidth = (torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in (0.3, 1.2))

    def loss(x, mean, bandwidth):
        return mm.ksd2(x, lambda rows: mean - rows, kernel=InverseMultiquadric(bandwidth))

    assert torch.autograd.gradcheck(loss, (x, mean, bandwidth))


@pytest.mark.parametrize(
    ("x", "score", "options", "message"),
    [
        (np.eye(3), np.ones(3), {}, "3 × 3 numbers, not 3 × 1"),
        ([1.0, 2.0], [1.0, np.nan], {}, "score has a missing value"),
        ([1.0, 2.0], [1.0, np.inf], {}, "score has an infinite value"),
        (["a", "b"], [1.0, 2.0], {}, "must hold numbers"),
        ([1.0, 2.0], [1.0, 2.0], {"kernel": Laplace()}, "differentiates its kernel"),
        ([1.0], [1.0], {}, "needs at least 2"),
    ],
)
def test_bad_input_names_its_cause(x, score, options, message):
    with pytest.raises(mm.MeanmapError, match=message):
        mm.ksd2(x, score, **options)
