import numpy as np
import pytest

import meanmap as mm
from meanmap.kernels import Gaussian, Linear
from tests.test_recipes import functions_of


def u_centred(gram):
    n, gram = len(gram), gram - np.diag(gram.diagonal())
    centred = gram - (gram.sum(0) + gram.sum(1)[:, None]) / (n - 2) + gram.sum() / ((n - 1) * (n - 2))
    return centred - np.diag(centred.diagonal()), gram.sum(1) / (n - 2)


def test_it_is_the_sum_over_the_blocks_of_the_dense_matrix():
    rng, kernel = np.random.default_rng(0), Gaussian(1.0)
    x, y = rng.normal(size=(700, 2)), rng.normal(0.5, 1, (400, 2))
    cross = kernel(x, y)
    left = np.sum((cross - cross.mean(0) - cross.mean(1)[:, None] + cross.mean()) ** 2) / (699 * 399)
    expected = 4 * left / (700 * 400)
    for rows, means, m in ((x, cross.mean(1), 400), (y, cross.mean(0), 700)):
        n, (centred, own) = len(rows), u_centred(kernel(rows))
        inside = np.sum(centred**2) / (n * (n - 3))
        expected += 4 / n * (np.var(own - means, ddof=1) - inside / (n - 2) - left / m)
        expected += 2 * inside / (n * (n - 1))
    assert mm.mmd2_variance(x, y, kernel=kernel) == pytest.approx(expected)


@pytest.mark.parametrize(("shift", "most"), [(1.0, 1.1), (0.0, 1.5)])
def test_its_mean_is_the_true_variance(shift, most):
    """For a linear kernel on normal rows that is known. Equal laws gain from keeping a term above 0."""
    rng, n, m, d = np.random.default_rng(1), 20, 30, 10
    noise = 1 / n + 1 / m
    true = 4 * d * shift**2 * noise + d * (2 / (n * (n - 1)) + 2 / (m * (m - 1)) + 4 / (n * m))
    found = [
        mm.mmd2_variance(rng.normal(size=(n, d)), rng.normal(shift, 1, (m, d)), kernel=Linear())
        for _ in range(200)
    ]
    assert 0.9 < np.mean(found) / true < most


def test_gradients_are_right():
    torch = pytest.importorskip("torch")
    x, y = torch.tensor(np.random.default_rng(2).normal(size=(2, 7, 2)), requires_grad=True)
    bandwidth = torch.tensor(1.5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x, h: mm.mmd2_variance(x, y + 2, kernel=Gaussian(h)), (x, bandwidth)
    )


def test_the_deep_kernel_of_the_manual_learns():
    pytest.importorskip("torch")
    test = functions_of("models.md")["deep_kernel_test"]
    x, y = np.random.default_rng(3).normal(size=(2, 400, 6))
    y[:, 1] = 0.9 * y[:, 0] + 0.19**0.5 * y[:, 1]
    trained, untrained = test(x, y), test(x, y, steps=0)
    assert trained.pvalue < 0.01
    assert trained.effect > 2 * untrained.effect


def test_too_few_rows():
    with pytest.raises(mm.InputError, match="y has 3 rows"):
        mm.mmd2_variance([1, 2, 3, 4], [1, 2, 3])
