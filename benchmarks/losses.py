"""MMD² and HSIC as PyTorch losses, with their gradients, beside the plain torch.cdist formulas and KeOps.

python -m benchmarks.losses [--device cuda]   # time; KeOps joins in on a GPU if it is installed
python -m benchmarks.losses --tests           # the two tests on tensors, beside arrays and plain PyTorch
python -m benchmarks.losses --memory          # peak memory at 20,000 rows, each loss in a process of its own
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import torch

import meanmap as mm
from meanmap.kernels import Gaussian

SIZES = {
    "cpu": [(128, 64), (512, 256), (2048, 256), (2048, 16)],
    "cuda": [(128, 64), (512, 256), (2048, 256), (8192, 256), (8192, 10), (20_000, 10), (20_000, 64)],
}
TEST_SIZES = {"cpu": [(256, 10), (2048, 64)], "cuda": [(1024, 10), (4096, 384), (16_384, 10), (16_384, 384)]}
DRAWS = 1999
STRETCHES = (0.5, 1, 2)


def gram(a, b, bandwidths):
    squared = torch.cdist(a, b) ** 2
    first, *others = (torch.exp(squared * (-0.5 / h**2)) for h in bandwidths)
    return sum(others, first)


def plain_mmd2(x, y, *bandwidths):
    return gram(x, x, bandwidths).mean() + gram(y, y, bandwidths).mean() - 2 * gram(x, y, bandwidths).mean()


def plain_hsic(x, y, h):
    k = gram(x, x, [h])
    return ((k - k.mean(0) - k.mean(1, keepdim=True) + k.mean()) * gram(y, y, [h])).mean()


def lazy_gram(a, b, bandwidths):
    from pykeops.torch import LazyTensor

    squared = LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))
    first, *others = ((squared * (-0.5 / h**2)).exp() for h in bandwidths)
    return sum(others, first)


def keops_mmd2(x, y, *bandwidths):
    xx, yy, xy = (lazy_gram(a, b, bandwidths).sum(1).mean() / len(b) for a, b in [(x, x), (y, y), (x, y)])
    return xx + yy - 2 * xy


def keops_hsic(x, y, h):
    k, l = lazy_gram(x, x, [h]), lazy_gram(y, y, [h])
    both, first, second = (each.sum(1) / len(x) for each in (k * l, k, l))
    return both.mean() - 2 * (first * second).mean() + first.mean() * second.mean()


def ours(loss, estimator):
    return lambda x, y, h: loss(x, y, kernel=Gaussian(h), estimator=estimator)


def with_three(loss):
    return lambda x, y, h: loss(x, y, *(h * stretch for stretch in STRETCHES))


# The unbiased losses are timed against the biased formulas too, which have fewer steps than their own.
LOSSES = {
    "mmd2": (ours(mm.mmd2, "biased"), plain_mmd2, keops_mmd2),
    "hsic": (ours(mm.hsic, "biased"), plain_hsic, keops_hsic),
    "mmd2, unbiased": (ours(mm.mmd2, "unbiased"), plain_mmd2, keops_mmd2),
    "hsic, unbiased": (ours(mm.hsic, "unbiased"), plain_hsic, keops_hsic),
    "mmd2, 3 bandwidths": tuple(
        map(with_three, [lambda x, y, *h: ours(mm.mmd2, "biased")(x, y, h), plain_mmd2, keops_mmd2])
    ),
}


def batch(rows, width, device):
    x, noise = torch.randn(2, rows, width, generator=torch.Generator().manual_seed(0)).to(device)
    return x.clone().requires_grad_(), (x + noise).requires_grad_()


def step(loss, x, y):
    """The seconds for a loss and its gradient, and that gradient."""
    start = time.perf_counter()
    gradient = torch.autograd.grad(loss(x, y, x.shape[1] ** 0.5), (x, y))[0]
    if x.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start, gradient


def times(device, names):
    count = 3 if device == "cuda" and find_spec("pykeops") else 2
    print(
        "loss                  rows × columns   meanmap ms   gradient off by    cdist ms, ratio    KeOps ms"
    )
    for name in names:
        for rows, width in SIZES[device]:
            x, y = batch(rows, width, device)
            first = [step(loss, x, y) for loss in LOSSES[name][:count]]
            repeats = 41 if rows < 500 else 9 if rows < 2000 or x.is_cuda else 3
            rounds = [[step(loss, x, y)[0] * 1e3 for loss in LOSSES[name][:count]] for _ in range(repeats)]
            own, *peers = map(statistics.median, zip(*rounds, strict=True))
            gap = float((first[0][1] - first[1][1]).norm() / first[1][1].norm())
            ratios = "".join(f"{peer:12.2f} {peer / own:5.2f}x" for peer in peers)
            shown = "" if "unbiased" in name else f"{gap:.0e}"
            print(f"{name:19} {rows:6,} × {width:<7} {own:12.2f} {shown:>17}{ratios}", flush=True)


def plain_mmd_test(x, y, h):
    """All draws in one product with the Gram matrix."""
    rows = torch.cat([x, y])
    signs = torch.where(torch.rand(len(rows), DRAWS + 1, device=x.device).argsort(0) < len(x), 1.0, -1.0)
    signs[: len(x), 0], signs[len(x) :, 0] = 1, -1
    scores = (signs * (gram(rows, rows, [h]) @ signs)).sum(0)
    return (scores >= scores[0]).float().mean().item()


def plain_hsic_test(x, y, h):
    k, l = gram(x, x, [h]), gram(y, y, [h])
    k = k - k.mean(0) - k.mean(1, keepdim=True) + k.mean()
    orders = [torch.randperm(len(x), device=x.device) for _ in range(DRAWS)]
    scores = torch.stack([torch.vdot(k.ravel(), l[order[:, None], order].ravel()) for order in orders])
    return (scores >= (k * l).sum()).float().mean().item()


def seconds(function, *arguments, **options):
    """The better of two calls, after one that warms up."""
    return min(timeit.repeat(lambda: function(*arguments, **options), number=1, repeat=3)[1:])


def tests(device):
    print("ms         rows × columns   one kernel: tensors, arrays   default: tensors, arrays   plain")
    for test, plain in [(mm.mmd_test, plain_mmd_test), (mm.hsic_test, plain_hsic_test)]:
        for rows, width in TEST_SIZES[device]:
            x, y = (each.detach() for each in batch(rows, width, device))
            h, both = width**0.5, [(x, y), (x.cpu().numpy(), y.cpu().numpy())]
            taken = [seconds(test, *data, kernel=k, rng=0) for k in (Gaussian(h), None) for data in both]
            taken += [seconds(plain, x, y, h)] if device == "cuda" else []
            print(
                f"{test.__name__:9} {rows:6,} × {width:<5}", *(f"{1e3 * t:14.1f}" for t in taken), flush=True
            )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def large_step(name):
    step(LOSSES[name][0], *batch(64, 256, "cpu"))
    before = peak_megabytes()
    seconds, _ = step(LOSSES[name][0], *batch(20_000, 256, "cpu"))
    return seconds, before, peak_megabytes()


def memory(names):
    print("loss at 20,000 × 256   seconds   MB with PyTorch loaded   peak MB")
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, before, peak = process.submit(large_step, name).result()
        print(f"{name:20} {seconds:9.1f} {before:24.0f} {peak:9.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", nargs="*", choices=list(LOSSES))
    parser.add_argument("--device", default="cpu", choices=list(SIZES))
    parser.add_argument("--losses", nargs="*", choices=list(LOSSES))
    parser.add_argument("--tests", action="store_true")
    options = parser.parse_args()
    if options.tests:
        tests(options.device)
    elif options.memory is None:
        times(options.device, options.losses or LOSSES)
    else:
        memory(options.memory or ["mmd2", "hsic"])
