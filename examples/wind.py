"""Does the wind off Oregon blow from other directions in June than in January?

    python examples/wind.py FOLDER

FOLDER holds 46002c2016.txt, the continuous winds of buoy 46002 (NOAA National Data Buoy Center).
"""

import sys
from pathlib import Path

import numpy as np

import meanmap as mm
from meanmap.kernels import Periodic

month, direction = np.loadtxt(Path(sys.argv[1]) / "46002c2016.txt", usecols=(1, 5), unpack=True)
june, january = direction[month == 6], direction[month == 1]

# Readings ten minutes apart are far from independent. The test finds that out, and allows for it.
result = mm.mmd_test(june, january, kernel=Periodic(period=360), rng=0)
print(result)

compass = np.arange(360)
witness = result.witness(compass)
print(f"June has most extra wind from {witness.argmax()}°, and January from {witness.argmin()}°.")

spectrum = mm.mmd_spectrum(june, january, result.kernel)
print(f"One cycle around the compass carries {spectrum.contributions[1] / spectrum.total:.0%} of the MMD².")
