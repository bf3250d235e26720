"""Do E. coli promoters use other short substrings than other DNA?

    python examples/promoters.py FOLDER

FOLDER holds promoters.data (Harley, Reynolds, Noordewier and Shavlik; doi:10.24432/C5S01D). Its non-promoters
overlap, as they were cut from one sequence, so the p-value is smaller than independent strings would give.
"""

import csv
import sys
from pathlib import Path

import meanmap as mm
from meanmap.kernels import Spectrum

records = list(csv.reader((Path(sys.argv[1]) / "promoters.data").read_text().splitlines()))
promoters, others = ([dna.strip() for sign, _, dna in records if sign == wanted] for wanted in "+-")

kernel = Spectrum(4)
result = mm.mmd_test(promoters, others, kernel=kernel, rng=0)
print(result)

leading = kernel.leading_features(result.witness.sample, result.witness.weights, 6)
for substring, weight in leading:
    print(f"{substring} is more common in {'promoters' if weight > 0 else 'other DNA'} ({weight:+.2f})")
