from functools import partial

import numpy as np
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine import tiles
from meanmap.engine.blocks import block_sums
from meanmap.engine.sums import apply_gram, bin_sums
from meanmap.errors import InputError
from meanmap.kernels import (
    Delta,
    Energy,
    Fourier,
    Gaussian,
    InverseMultiquadric,
    Laplace,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Precomputed,
    Sinc,
)
from tests.inference import dense_formulas as dense

torch = pytest.importorskip("torch")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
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
FIXED = [*KERNELS, Gaussian([1.0, 2.0]), Periodic(1.0), Sinc(1.0), Fourier([1.0, 0.0, 0.5])]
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
# Every kernel in the two main losses, and every loss in one tile and in several.
cases = pytest.mark.parametrize(
    ("loss", "kernel", "side"),
    [(loss, kernel, 4096) for loss in (mm.mmd2, mm.hsic) for kernel in FIXED]
    + [
        (loss, kernel, side)
        for loss in LOSSES.values()
        for kernel, side in [(Laplace(2.0), 6), (Gaussian(1.0), 4096)]
    ],
)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TENSOR_SIDE", 6)
    monkeypatch.setattr(tiles, "DEVICE_SIDE", 6)


def data(n=11, width=3, dtype=torch.float64):
    x, noise = np.random.default_rng(0).normal(size=(2, n, width))
    return [
        torch.tensor(each, dtype=dtype, device=DEVICE, requires_grad=True) for each in (x, x**2 / 2 + noise)
    ]


def arrays(*tensors):
    return [tensor.detach().double().cpu().numpy() for tensor in tensors]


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
def test_second_derivatives_and_the_parameters_of_a_function(loss, monkeypatch):
    monkeypatch.setattr(tiles, "_KEPT_CALLED_ROWS", 0)
    x, y = data()
    assert torch.autograd.gradgradcheck(lambda x: loss(x, y, kernel=Gaussian(1.5)), (x,), fast_mode=True)
    weights = torch.eye(3, dtype=torch.float64, device=DEVICE, requires_grad=True)

    def learned(w):
        return loss(x.detach(), y.detach(), kernel=lambda a, b: (a @ w).tanh() @ (b @ w).tanh().T)

    assert torch.autograd.gradcheck(learned, (weights,), fast_mode=True)


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
@pytest.mark.parametrize("estimator", ["biased", "unbiased"])
@pytest.mark.parametrize("kernel", [Gaussian(1.5), Gaussian([1.0, 3.0]) + 0.3 * Gaussian(2.0)], ids=repr)
@pytest.mark.parametrize(("side", "dtype"), [(6, torch.float64), (64, torch.float64), (64, torch.float32)])
def test_gaussian_losses_take_the_textbook_gradient_in_one_pass(
    loss, estimator, kernel, side, dtype, monkeypatch
):
    monkeypatch.setattr(tiles, "TENSOR_SIDE", side)
    monkeypatch.setattr(tiles, "DEVICE_SIDE", side)
    x, y = data(37 if dtype == torch.float64 else 150, dtype=dtype)

    def textbook(x, y):
        if loss is mm.hsic:
            return dense.hsic(kernel(x), kernel(y), estimator)
        return dense.mmd2(kernel(torch.cat([x, y])), len(x), estimator)

    y = y[:30] if loss is mm.mmd2 else y
    for pair, inputs in [((x, y), (x, y)), ((x.detach(), y), (y,))]:
        values = 3 * loss(*pair, kernel=kernel, estimator=estimator), 3 * textbook(*pair)
        torch.testing.assert_close(*([each, *torch.autograd.grad(each, inputs)] for each in values))


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
def test_second_derivatives_where_one_input_comes_from_the_other(loss):
    assert torch.autograd.gradgradcheck(
        lambda x: loss(x, x.sin(), kernel=Gaussian(1.5)), data()[:1], fast_mode=True
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="finding such rows would wait for the device")
@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
def test_rows_far_from_the_rest_keep_their_digits_in_float32(loss):
    x, y = (each.detach() for each in data(300, dtype=torch.float32))
    x[::5, 0] = y[::7, 0] = -9999
    assert loss(x, y, kernel=Gaussian(1.0)).item() == pytest.approx(
        loss(*arrays(x, y), kernel=Gaussian(1.0)), rel=1e-4
    )


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
@cases
def test_nothing_waits_for_the_gpu(loss, kernel, side, monkeypatch):
    monkeypatch.setattr(tiles, "DEVICE_SIDE", side)
    x, y = data(dtype=torch.float32)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert torch.autograd.grad(loss(x, y, kernel=kernel), x)[0].is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


def gaussian(a, b, h):
    return (-(a[:, None] - b).square().sum(2) / 2 / h**2).exp()


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
@pytest.mark.usefixtures("small_tiles")
def test_a_kernel_function_with_state_gets_the_right_gradient_or_an_error(loss, monkeypatch):
    x, y = data()

    def in_a_loop():
        return sum(loss(x, y, kernel=lambda a, b: gaussian(a, b, h)) for h in (0.5, 2.0))  # noqa: B023

    expected = torch.autograd.grad(sum(loss(x, y, kernel=Gaussian(h)) for h in (0.5, 2.0)), x)
    torch.testing.assert_close(torch.autograd.grad(in_a_loop(), x), expected)

    def with_noise(draw):
        torch.manual_seed(0)
        return torch.autograd.grad(loss(x, y, kernel=lambda a, b: gaussian(a, b, 1 + draw())), x)

    kept = with_noise(lambda: torch.rand(()))
    monkeypatch.setattr(tiles, "_KEPT_CALLED_ROWS", 0)
    torch.testing.assert_close(with_noise(lambda: torch.rand(())), kept)
    with pytest.raises(InputError, match="gave other values"):
        torch.autograd.grad(in_a_loop(), x)
    with pytest.raises(InputError, match="gave other values"):
        with_noise(np.random.default_rng(0).random)


def test_a_precomputed_tensor_keeps_its_gradient():
    x, y = data()
    gram = gaussian(*[torch.cat([x, y])] * 2, 1.5)
    for loss in (mm.mmd2, mm.hsic):
        value, expected = (
            loss(range(11), range(11, 22), kernel=Precomputed(gram)),
            loss(x, y, kernel=Gaussian(1.5)),
        )
        torch.testing.assert_close(value, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(each, x, retain_graph=True) for each in (value, expected))
        )
    stored = [
        mm.mmd_test(range(11), range(11, 22), kernel=Precomputed(g), rng=0) for g in (gram, *arrays(gram))
    ]
    assert stored[0].pvalue == stored[1].pvalue
    assert stored[0].statistic == pytest.approx(stored[1].statistic)


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
@pytest.mark.parametrize("kernel", [None, Gaussian(1.0)])
def test_precisions_are_promoted_and_devices_are_not_mixed(loss, kernel):
    (x, _), (_, y) = data(dtype=torch.float32), data()
    for pair in ((x, y), (y, x)):
        value = loss(*pair, kernel=kernel)
        assert value.dtype == torch.float64
        assert value.item() == pytest.approx(loss(*arrays(*pair), kernel=kernel), rel=1e-10)
    with pytest.raises(InputError, match="two devices"):
        loss(x, y.to("meta"), kernel=kernel)


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
def test_bad_tensors_get_the_usual_errors(loss):
    x, y = (each.detach().cpu() for each in data())
    for bad, message in [
        (y / 0, "infinite"),
        (y * np.nan, "missing"),
        (y[:1], "x has 11|has 1 row"),
        (y[:0], "no rows"),
    ]:
        with pytest.raises(InputError, match=message):
            loss(x, bad, kernel=Gaussian(1.0))


@cases
def test_under_transforms(loss, kernel, side, monkeypatch):
    monkeypatch.setattr(tiles, "DEVICE_SIDE", side)
    x, y = data()
    value = loss(x, y, kernel=kernel)
    (slope,), x, y = torch.autograd.grad(value, x), x.detach(), y.detach()
    function = partial(loss, y=y, kernel=kernel)
    slopes, values = torch.vmap(torch.func.grad_and_value(function))(torch.stack([x, 2 * x]))
    torch.testing.assert_close((slopes[0], values), (slope, torch.stack([value, function(2 * x)])))
    torch.testing.assert_close(torch.func.jvp(function, (x,), (y,))[1], (slope * y).sum())


@cases
def test_no_value_is_ever_read(loss, kernel, side, monkeypatch):
    """A meta tensor has none, so whatever would wait for a GPU raises."""
    monkeypatch.setattr(tiles, "DEVICE_SIDE", side)
    x, y = (each.detach().float().to("meta").requires_grad_() for each in data())
    assert torch.autograd.grad(loss(x, y, kernel=kernel), x)[0].shape == x.shape


def test_nor_is_a_learned_bandwidth_or_a_label_read():
    x = torch.empty(11, 3, device="meta", requires_grad=True)
    learned, labels = x.mean().exp(), torch.empty(11, dtype=torch.long, device="meta")
    value = mm.hsic(x, labels, kernel=(learned * Laplace([learned, 2.0]), Delta()))
    assert (value.dtype, torch.autograd.grad(value, x)[0].shape) == (torch.float32, x.shape)


@pytest.mark.parametrize(("name", "side"), [("paired mmd2", 4096), ("cka", 4096), ("hsic", 6)])
def test_compiled_as_one_graph(name, side, monkeypatch):
    monkeypatch.setattr(tiles, "DEVICE_SIDE", side)
    loss = LOSSES[name]

    def function(x, y, h):
        return loss(x, y, kernel=Gaussian([h, 2.0]) + 2 * Laplace(1.0).on(0, 2)) + loss(x, y, kernel=Linear())

    inputs = *data(), torch.tensor(1.5, dtype=torch.float64, device=DEVICE, requires_grad=True)
    torch.compiler.reset()
    found, expected = torch.compile(function, fullgraph=True, backend="eager")(*inputs), function(*inputs)
    torch.testing.assert_close(*([each, *torch.autograd.grad(each, inputs)] for each in (found, expected)))


def test_a_gradient_passes_through_vmap():
    x, y = data()
    values = torch.vmap(lambda h: mm.mmd2(x, y, kernel=Gaussian(h)))(x.new_tensor([1.0, 2.0]))
    expected = mm.mmd2(x, y, kernel=Gaussian([1.0, 2.0]))
    torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in (values.sum(), expected)))


@pytest.mark.parametrize("loss", [mm.mmd2, mm.hsic])
@pytest.mark.usefixtures("small_tiles")
def test_the_factors_and_bandwidths_of_a_sum_can_be_learned(loss):
    parameters = torch.tensor([0.7, 1.3, 2.0], dtype=torch.float64, device=DEVICE, requires_grad=True)
    for x, y in (data(), arrays(*data())):
        for kernel in (
            lambda p: p[0] * Gaussian(p[1:]) + Laplace(1.0),
            lambda p: p[0] * Linear() + Gaussian(p[1]),
        ):
            assert torch.autograd.gradcheck(lambda p: loss(x, y, kernel=kernel(p)), (parameters,))  # noqa: B023


@pytest.mark.parametrize("estimator", ["biased", "unbiased"])
@pytest.mark.usefixtures("small_tiles")
def test_weighted_losses_have_gradients_for_the_weights_too(estimator):
    x, y = data()
    given = x.new_tensor(np.random.default_rng(1).uniform(0.5, 2, 11)).requires_grad_()

    def both(x, y, w):
        options = {"kernel": Gaussian(1.5), "estimator": estimator}
        return mm.mmd2(x, y, weights=(w, None), **options) + mm.hsic(
            x, y, weights=w, normalize=True, **options
        )

    assert both(x, y, given).item() == pytest.approx(both(*arrays(x, y, given)), rel=1e-10)
    assert torch.autograd.gradcheck(both, (x, y, given), fast_mode=True)
    assert torch.autograd.gradcheck(partial(both, *arrays(x, y)), (given,), fast_mode=True)
    assert torch.autograd.gradcheck(partial(both, w=arrays(given)[0]), (x, y), fast_mode=True)


@losses
def test_a_linear_kernel_needs_no_pass_over_pairs(loss):
    x, y = data(1100)
    if loss is not LOSSES["dhsic"]:
        value = loss(x, y, kernel=Linear())
        assert value.item() == pytest.approx(loss(*arrays(x, y), kernel=Linear()), rel=1e-9)
        tiled = loss(x, y, kernel=1.0 * Linear())
        torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in (value, tiled)))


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
    with torch.autocast(DEVICE):
        value = loss(x + 100, y + 100, kernel=Gaussian(5.0))
    assert (value.dtype, value.shape) == (torch.float32, ())
    assert value.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_widened(dtype):
    x, y = data(50, dtype=dtype)
    value = mm.mmd2(x, y, kernel=Gaussian(2.0))
    assert value.item() == pytest.approx(mm.mmd2(*arrays(x, y), kernel=Gaussian(2.0)), rel=1e-4)
    assert torch.autograd.grad(value, x)[0].dtype == dtype


@pytest.mark.parametrize(
    "labels", [list("abcabcabcab"), np.arange(11) % 3, torch.arange(11, device=DEVICE) % 3]
)
def test_labels_need_not_be_tensors(labels):
    x, _ = data()
    expected = mm.hsic(np.arange(11) % 3, *arrays(x), kernel=(Delta(), Gaussian(1.0)))
    assert mm.hsic(labels, x, kernel=(Delta(), Gaussian(1.0))).item() == pytest.approx(expected, rel=1e-10)
    assert torch.autograd.gradcheck(
        lambda x: mm.hsic(labels, x, kernel=(None, Gaussian(1.0))), (x,), fast_mode=True
    )


@losses
def test_no_tile_is_kept_for_the_backward_pass(loss, monkeypatch):
    monkeypatch.setattr(tiles, "DEVICE_SIDE", tiles.TENSOR_SIDE)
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
