"""MMD² and HSIC of points: which sums of the engine each formula takes."""

from meanmap.engine.joint import JointSums, joint_sums, u_centred_sums, whole_grams
from meanmap.engine.products import weighted_sums
from meanmap.engine.tiles import model_of
from meanmap.engine.totals import paired_total, totals
from meanmap.inference import formulas
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, common_model, like, namespace


def mmd2_value(points: Points, n: int, estimator: str) -> Array:
    """Between the first `n` rows and the rest."""
    sums, m = totals(points, n), len(points) - n
    if estimator == "biased":
        return formulas.mmd2_biased(sums.xx + sums.x_trace, sums.yy + sums.y_trace, sums.xy, n, m)
    if estimator == "unbiased":
        return formulas.mmd2_unbiased(sums.xx, sums.yy, sums.xy, n, m)
    return formulas.mmd2_paired(sums.xx, sums.yy, sums.xy - paired_total(points[:n], points[n:]), n)


def weighted_mmd2_value(points: Points, first: Array, second: Array, *, biased: bool) -> Array:
    """For the shares of each sample's rows, which sum to 1."""
    if (tensor := common_model([first, second])) is not None:
        first, second = like(first, tensor), like(second, tensor)
    sums = totals(points, len(first), namespace(first).concat([first, second]))
    if biased:
        return sums.xx + sums.x_trace + sums.yy + sums.y_trace - 2 * sums.xy
    x_pairs, y_pairs = (formulas.distinct_share(own, 2) for own in (first, second))
    return sums.xx / x_pairs + sums.yy / y_pairs - 2 * sums.xy


def hsic_value(points: list[Points], *, unbiased: bool, normalize: bool, patient: bool) -> Array:
    """Of two or more variables. `patient` is as for `patient_hsic`."""
    if len(points) > 2:
        sums, n = joint_sums(points), len(points[0])
        means = sums.rows / n
        return formulas.dhsic(sums.product / n / n, means.prod(0).mean(), means.mean(1))
    if grams := whole_grams(points):
        return formulas.hsic_of_grams(
            grams[0], grams[1], _rounding(points), unbiased=unbiased, normalize=normalize
        )
    return patient_hsic(points, joint_sums(points), _rounding(points), unbiased=unbiased, patient=patient)[
        normalize
    ]


def patient_hsic(
    points: list[Points], sums: JointSums, rounding: float, *, unbiased: bool, patient: bool
) -> tuple[Array, Array]:
    """HSIC and its normalised form. If `patient`, a second pass may be spent on digits that `sums` lost."""
    value, selves = formulas.hsic_and_selves(sums, unbiased=unbiased)
    scale, error = sums.squares / len(points[0]) ** 2, formulas.ROUNDINGS * rounding
    # A far outlier or a narrow bandwidth fills the sums with terms that the unbiased formula cancels.
    if unbiased and patient and any(own < 1e-4 * size for own, size in zip(selves, scale, strict=True)):
        value, selves = formulas.hsic_and_selves(u_centred_sums(points, sums), unbiased=True)
        error **= 2
    elif unbiased:  # the diagonals were added in float64, and taken off again
        own = (sums.diagonal**2).sum(1) / len(points[0]) ** 2
        scale = scale - own * (1 - 2.0**-52 / rounding)
    return value, formulas.normalized(value, selves, error * scale)


def weighted_hsic_value(points: list[Points], shares: Array, *, unbiased: bool, normalize: bool) -> Array:
    """For the rows' shares, which sum to 1."""
    sums = weighted_sums(
        points, namespace(shares).stack([shares**power for power in range(1, 4 if unbiased else 2)], 1)
    )
    shares = like(shares, sums.product)

    def estimate(product: Array, *variables: int) -> Array:
        rows = [sums.rows[v] for v in variables]
        if unbiased:
            return formulas.hsic_weighted(product, rows[0], rows[1], shares)
        return formulas.dhsic_weighted(product, rows, [sums.diagonal[v] for v in variables], shares)

    value = estimate(sums.product, *range(len(points)))
    if not normalize:
        return value
    noise = [formulas.ROUNDINGS * _rounding(points) * squares[0, 0] for squares in sums.squares]
    return formulas.normalized(value, [estimate(sums.squares[v], v, v) for v in (0, 1)], noise)


def varying(values: Array) -> bool:
    """With fewer than two variables that vary, HSIC is exactly 0, where a matrix product leaves rounding."""
    return bool(values[-1, 0] != values[0, 0] or (values != values[0]).any())


def _rounding(points: list[Points]) -> float:
    return 2.0**-23 if model_of(*points).dtype.itemsize == 4 else 2.0**-52
