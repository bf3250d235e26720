"""How people write missing values and the names of columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

NO_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
"""Missing in any column of a file, in lower case."""
NO_NUMBER = NO_TEXT | {
    "none",
    "nil",
    "missing",
    "n.a.",
    "n.a",
    "#na",
    "-nan",
    "?",
    ".",
    "..",
    "-",
    "--",
    "–",
    "—",
}
"""Missing among numbers. Among words, these may well be categories."""


def is_blank(text: str) -> bool:
    """Whether `text`, among numbers, stands for a missing one."""
    return text.strip().lower() in NO_NUMBER


def matching_name(name: str | int, names: Collection[str | int]) -> str | int | None:
    """`name` itself, or else the only one of `names` that differs from it just in letter case and spacing."""
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def respelled(names: Sequence[str | int], model: Sequence[str | int]) -> tuple[str | int, ...]:
    """`names`, each spelled as in `model` where just one name on either side can be meant."""
    shared = set(names) & set(model)
    own = Counter(folded(name) for name in names if name not in shared)
    theirs = [(folded(name), name) for name in model if name not in shared]
    counts = Counter(key for key, _ in theirs)
    spelling = {key: name for key, name in theirs if counts[key] == own[key] == 1}
    return tuple(name if name in shared else spelling.get(folded(name), name) for name in names)


def folded(name: str | int) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())
