"""Draws picture.png, the README's picture, from generated data: python docs/picture.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import meanmap as mm

rng = np.random.default_rng(0)


def orders(late_share, n=1500):
    """Two months of orders. In the second, some parcels wait at a depot, and others come sooner."""
    late = rng.random(n) < late_share
    return {
        "delivery hours": np.where(late, rng.normal(72, 6, n), rng.normal(48 - 30 * late_share, 8, n)),
        "price": rng.lognormal(3.5, 0.5, n),
        "weight": rng.gamma(4, 0.5, n),
        "items": rng.poisson(2, n) + 1,
        "carrier": rng.choice(
            ["post", "van", "locker"], n, p=[0.5 - late_share / 2, 0.3, 0.2 + late_share / 2]
        ),
    }


march, april = orders(0), orders(0.15)
table = {name: np.append(march[name], april[name]) for name in march}
result = mm.compare(table, np.repeat(["March", "April"], 1500), ["March", "April"], rng=0)
path = Path(__file__).with_suffix(".png")
result.plot().savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
