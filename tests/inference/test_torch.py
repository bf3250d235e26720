import numpy as np
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine import tiles
from meanmap.engine.blocks import block_sums
from meanmap.engine.sums import apply_gram, bin_sums
from meanmap.errors import InputError
from meanmap.kernels import Delta, Energy, Gaussian, InverseMultiquadric, Laplace, Linear, Matern, Polynomial

torch = pytest.importorskip("torch")

KERNELS = [
    Gaussian(1.5),
    Laplace(2.0),
    Laplace(2.0, metric="manhattan"),
    Matern(1.5, nu=2.5),
    InverseMultiquadric(2.0),
    Energy(),
    Linear(),
    Polynomial(2),
    Gaussian(1.0).on(0) * Energy().on(1, 2) + Linear(),
]
LOSSES = {
    "mmd2": mm.mmd2,
    "biased mmd2": lambda x, y, **options: mm.mmd2(x, y[2:], estimator="biased", **options),
    "paired mmd2": lambda x, y, **options: mm.mmd2(x, y, estimator="paired", **options),
    "hsic": mm.hsic,
    "normalized hsic": lambda x, y, **options: mm.hsic(x, y, normalize=True, **options),
    "cka": lambda x, y, **options: mm.hsic(x, y, estimator="biased", normalize=True, **options),
    "dhsic": lambda x, y, **options: mm.hsic(x, y, x * y, **options),
}
losses = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TENSOR_SIDE", 6)


def data(n=11, width=3, dtype=torch.float64):
    x, noise = np.random.default_rng(0).normal(size=(2, n, width))
    return [torch.tensor(each, dtype=dtype, requires_grad=True) for each in (x, x**2 / 2 + noise)]


def arrays(*tensors):
    return [tensor.detach().double().numpy() for tensor in tensors]


@losses
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_values_are_numpys_and_gradients_are_right(loss, kernel):
    x, y = data()
    assert loss(x, y, kernel=kernel).item() == pytest.approx(loss(*arrays(x, y), kernel=kernel), rel=1e-10)
    assert torch.autograd.gradcheck(lambda x, y: loss(x, y, kernel=kernel), (x, y), fast_mode=True)


@losses
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("kind", [Gaussian, Laplace])
def test_a_bandwidth_has_a_gradient_whatever_holds_the_data(loss, kind):
    bandwidth = torch.tensor(1.3, dtype=torch.float64, requires_grad=True)
    for x, y in (data(), arrays(*data())):
        assert torch.autograd.gradcheck(lambda h, x=x, y=y: loss(x, y, kernel=kind(h)), (bandwidth,))


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
def test_second_derivatives_and_the_parameters_of_a_function(loss):
    x, y = data()
    assert torch.autograd.gradgradcheck(lambda x: loss(x, y, kernel=Gaussian(1.5)), (x,), fast_mode=True)
    weights = torch.eye(3, dtype=torch.float64, requires_grad=True)

    def learned(w):
        return loss(x.detach(), y.detach(), kernel=lambda a, b: (a @ w).tanh() @ (b @ w).tanh().T)

    assert torch.autograd.gradcheck(learned, (weights,), fast_mode=True)


@pytest.mark.usefixtures("small_tiles")
@losses
def test_a_tensor_that_reaches_the_loss_by_several_ways_counts_once_for_each(loss):
    def shared(x):
        scale = x.std()
        own = loss(x, x.sin(), kernel=lambda a, b: (a @ b.T / scale).exp())
        return own + loss(x, x.sin(), kernel=Gaussian(scale) + Linear())

    assert torch.autograd.gradcheck(shared, (data()[0],), fast_mode=True)


@losses
def test_what_the_automatic_kernel_chooses_is_a_constant_to_the_gradient(loss):
    x, y = data(30)
    value = loss(x, y)
    assert value.item() == pytest.approx(loss(*arrays(x, y)), rel=1e-10)
    assert all(
        gradient.isfinite().all() and gradient.any() for gradient in torch.autograd.grad(value, (x, y))
    )
    fitted = mm.kernels.Automatic().fit(x, y)
    assert torch.autograd.gradcheck(lambda x, y: loss(x, y, kernel=fitted), (x, y), fast_mode=True)


@losses
@pytest.mark.parametrize("kernel", [None, *KERNELS[:6]], ids=repr)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gradients_are_finite_where_rows_coincide(loss, kernel, dtype):
    (rows, _), copies = data(4, dtype=dtype), [0, 0, 1, 1, 2, 3, 3, 0]
    for x, y in [(rows[copies], rows[copies]), (rows[copies], rows[copies] * 0)]:
        value = loss(x, y, kernel=kernel)
        assert value.item() == pytest.approx(loss(*arrays(x, y), kernel=kernel), abs=1e-5)
        assert torch.autograd.grad(value, rows)[0].isfinite().all()


@pytest.mark.usefixtures("small_tiles")
def test_the_second_pass_for_a_narrow_bandwidth_has_the_right_gradient():
    x, _ = data(width=6)
    y = (x + 0.05 * x.flip(0)).detach()
    assert torch.autograd.gradcheck(
        lambda x: mm.hsic(x, y, kernel=Gaussian(0.4), normalize=True), (x,), fast_mode=True
    )


@losses
def test_float32_stays_float32_and_accurate_even_under_autocast(loss):
    x, y = data(300, 16, torch.float32)
    expected = loss(*arrays(x + 100, y + 100), kernel=Gaussian(5.0))
    with torch.autocast("cpu"):
        value = loss(x + 100, y + 100, kernel=Gaussian(5.0))
    assert (value.dtype, value.shape) == (torch.float32, ())
    assert value.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_widened(dtype):
    x, y = data(50, dtype=dtype)
    value = mm.mmd2(x, y, kernel=Gaussian(2.0))
    assert value.item() == pytest.approx(mm.mmd2(*arrays(x, y), kernel=Gaussian(2.0)), rel=1e-4)
    assert torch.autograd.grad(value, x)[0].dtype == dtype


@pytest.mark.parametrize("labels", [list("abcabcabcab"), np.arange(11) % 3, torch.arange(11) % 3])
def test_labels_need_not_be_tensors(labels):
    x, _ = data()
    expected = mm.hsic(np.arange(11) % 3, *arrays(x), kernel=(Delta(), Gaussian(1.0)))
    assert mm.hsic(labels, x, kernel=(Delta(), Gaussian(1.0))).item() == pytest.approx(expected, rel=1e-10)
    assert torch.autograd.gradcheck(
        lambda x: mm.hsic(labels, x, kernel=(None, Gaussian(1.0))), (x,), fast_mode=True
    )


@losses
def test_no_tile_is_kept_for_the_backward_pass(loss):
    x, y = data(1100)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t):
        value = loss(x, y, kernel=Gaussian(1.0))
    assert value.requires_grad
    assert 0 < sum(saved) < 1100**2 / 8


def test_without_gradients_and_on_features():
    x, y = data(40)
    with torch.no_grad():
        assert not mm.mmd2(x, y).requires_grad
    assert mm.hsic(x, y, approximation="auto").requires_grad
    with pytest.raises(InputError, match="gives no gradients"):
        mm.mmd2(x, y, approximation="nystrom")
    value = mm.mmd2(x.detach(), y.detach(), approximation="nystrom", rank=9)
    assert value.item() == pytest.approx(mm.mmd2(*arrays(x, y), approximation="nystrom", rank=9))


@pytest.mark.usefixtures("small_tiles")
def test_the_passes_of_the_tests_take_tensors():
    def results(x, y):
        k, l = (Gaussian(1.0).points(as_sample(each)) for each in (x, y))
        paired = block_sums(k, l, np.arange(18).reshape(3, 6), 2)
        between = bin_sums(k, np.array([0, 4, 4, 13, 20]), 3).between
        return [*vars(paired).values(), between, apply_gram(k, k, np.arange(20.0))]

    for ours, expected in zip(results(*data(20)), results(*arrays(*data(20))), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-10, atol=1e-12)


def test_tiles_on_another_device_are_far_larger():
    assert tiles.side_for(10**5, torch.empty(1, device="meta")) >= 4 * tiles.side_for(10**5, torch.empty(1))
