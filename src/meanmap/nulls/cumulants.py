"""The exact mean, variance and skewness of ⟨K, L⟩ when the rows of one centred matrix are permuted.

These are the moments of Mielke's MRPP and of Kazi-Aoual, Hitier, Sabatier and Lebreton (1995), arranged so
that the variance is a sum of positive terms. In the parts of `Invariants`, the product is

    tr K · tr L/(n − 1)  +  ⟨A, B⟩  +  n/(n − 2) · ⟨d, e⟩.
"""

from dataclasses import dataclass
from math import perm

from meanmap.engine.moments import Invariants

# Each way that three pairs of rows can overlap: how often it arises, how many rows it spans, and its sum over
# a U-centred matrix in multiples of Σ A³ᵢⱼ and tr A³.
_THREE_PAIRS = (
    (4, 2, 1, 0),  # one pair three times
    (24, 3, -1, 0),  # one pair twice, and one that touches it
    (8, 3, 0, 1),  # a triangle
    (6, 4, 2, 0),  # one pair twice, and one apart
    (24, 4, 1, -1),  # a path
    (8, 4, 2, 0),  # a star
    (12, 5, -4, 2),  # two that touch, and one apart
    (1, 6, 16, -8),  # all apart
)
_TWO_PAIRS_AND_A_ROW = {2: 4, 3: 20, 4: 52, 5: 64}
"""The same for two pairs and one diagonal entry, summed over the overlaps that span equally many rows."""


@dataclass(frozen=True)
class Cumulants:
    """The first three, as a mean, a standard deviation and a skewness."""

    mean: float
    spread: float
    skewness: float

    def times(self, factor: float) -> "Cumulants":
        return Cumulants(factor * self.mean, factor * self.spread, self.skewness)

    @property
    def degenerate(self) -> bool:
        """Whether the spread is lost in the rounding of the statistic."""
        return not self.spread > 1e-11 * abs(self.mean)


def permutation_cumulants(a: Invariants, b: Invariants) -> Cumulants:
    n, (left, a), (right, b) = a.rows, a.standardised(), b.standardised()
    pairs, stretch = 2 / (n * (n - 3)), n / (n - 2)
    variance = pairs * a.squares * b.squares + stretch**2 * a.diagonal_squares * b.diagonal_squares / (n - 1)
    third = sum(
        count * (u * a.cubes + t * a.triangles) * (u * b.cubes + t * b.triangles) / perm(n, rows)
        for count, rows, u, t in _THREE_PAIRS
        if rows <= n
    )
    mixed = sum(count / perm(n, rows) for rows, count in _TWO_PAIRS_AND_A_ROW.items() if rows <= n)
    third += 3 * stretch * mixed * a.diagonal_row_squares * b.diagonal_row_squares
    third += 3 * stretch**2 * pairs * a.diagonal_form * b.diagonal_form
    third += stretch**4 * a.diagonal_cubes * b.diagonal_cubes / (n - 1)
    skewness = third / variance**1.5 if variance > 0 else 0.0
    return Cumulants(a.trace * b.trace / (n - 1), max(variance, 0) ** 0.5, skewness).times(left * right)
