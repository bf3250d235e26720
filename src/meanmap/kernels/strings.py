"""The spectrum kernel on strings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputTypeError, check_count
from meanmap.kernels.counts import Counting, Parts
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import renumbered


@dataclass(frozen=True)
class Spectrum(Counting):
    """The inner product of the counts of all overlapping substrings of `k` letters.

    `normalize` divides by the norms of both strings' counts, so that length alone is no difference.

    >>> Spectrum(2, normalize=False)(["abab"], ["bab"])
    array([[3.]])
    """

    k: int = 3
    normalize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("k", self.k, 1, 2**31)

    @property
    def blind_spot(self) -> str:
        return f"anything but how often each substring of length {self.k} occurs on average"

    def parts(self, items: list[Any], where: Callable[[int], str]) -> Parts:
        strings = _strings(items, where)
        text = "".join(strings)
        lengths = np.fromiter(map(len, strings), np.intp, len(strings))
        item = np.repeat(np.arange(len(strings)), lengths)
        keys = _window_keys(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"), self.k)
        starts = np.flatnonzero(item[: len(keys)] == item[self.k - 1 :])
        return Parts(item[starts], keys[starts], lambda at: text[starts[at] : starts[at] + self.k])

    def notes(self, sample: Sample) -> list[str]:
        items, which = self.items(sample)
        lengths = np.array([len(item) if isinstance(item, str | bytes) else self.k for item in items])
        short = int((lengths[which] < self.k).sum())
        return [f"{short:,} of the strings are shorter than k = {self.k}, and count as empty."] * bool(short)


def _strings(items: list[Any], where: Callable[[int], str]) -> list[str]:
    for position, item in enumerate(items):
        if not isinstance(item, str | bytes):
            raise InputTypeError(
                f"{where(position)} holds a value of type {type(item).__name__}, but Spectrum needs strings."
                " Give one string a row."
            )
    return [item.decode("latin-1") if isinstance(item, bytes) else item for item in items]


def _window_keys(letters: Ints, k: int) -> Ints:
    """A number for each run of `k` letters, shared by equal runs and no others. Runs double in length."""
    if len(letters) < k:
        return np.empty(0, np.intp)
    keys, length = letters, 1
    while length < k:
        if length == 1 or (int(keys.max()) + 1) ** 2 >= 2**63:
            keys = renumbered(keys).astype(np.int64)
        step = min(length, k - length)
        keys, length = keys[:-step] * (keys.max() + 1) + keys[step:], length + step
    return keys
