"""MMD² and HSIC as PyTorch losses, with their gradients, beside the plain torch.cdist formulas.

python -m benchmarks.losses            # time
python -m benchmarks.losses --memory   # peak memory at 20,000 rows, each loss in a process of its own
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import torch

import meanmap as mm
from meanmap.kernels import Gaussian


def gram(a, b, bandwidth):
    return torch.exp(torch.cdist(a, b) ** 2 * (-0.5 / bandwidth**2))


def plain_mmd2(x, y, h):
    return gram(x, x, h).mean() + gram(y, y, h).mean() - 2 * gram(x, y, h).mean()


def plain_hsic(x, y, h):
    k = gram(x, x, h)
    return ((k - k.mean(0) - k.mean(1, keepdim=True) + k.mean()) * gram(y, y, h)).mean()


def our_mmd2(x, y, h):
    return mm.mmd2(x, y, kernel=Gaussian(h), estimator="biased")


def our_hsic(x, y, h):
    return mm.hsic(x, y, kernel=Gaussian(h), estimator="biased")


LOSSES = {"mmd2": (our_mmd2, plain_mmd2), "hsic": (our_hsic, plain_hsic)}


def batch(rows, width, device):
    x, noise = torch.randn(2, rows, width, generator=torch.Generator().manual_seed(0)).to(device)
    return x.clone().requires_grad_(), (x + noise).requires_grad_()


def step(loss, x, y):
    """The seconds for a loss and its gradient, and that gradient."""
    start = time.perf_counter()
    gradient = torch.autograd.grad(loss(x, y, x.shape[1] ** 0.5), (x, y))[0].cpu()
    return time.perf_counter() - start, gradient


def times(device):
    print("loss   rows × columns   meanmap ms   cdist ms   ratio   gradients differ by")
    for name, losses in LOSSES.items():
        for rows, width in [(128, 64), (512, 256), (2048, 256), (2048, 16)]:
            x, y = batch(rows, width, device)
            rounds = [[step(loss, x, y) for loss in losses] for _ in range(6)]
            ours, plain = (sorted(each[i][0] for each in rounds[1:])[2] * 1e3 for i in (0, 1))
            (_, first), (_, second) = rounds[0]
            gap = float((first - second).norm() / second.norm())
            print(
                f"{name}  {rows:6,} × {width:<7} {ours:11.1f} {plain:10.1f} {plain / ours:6.2f}x {gap:12.0e}"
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
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.memory is None:
        times(options.device)
    else:
        memory(options.memory or LOSSES)
