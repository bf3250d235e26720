"""The Weisfeiler-Lehman subtree kernel on graphs with labelled nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputError, InputTypeError, check_count, listing
from meanmap.kernels.counts import Counting, Parts
from meanmap.primitives.arrays import Ints

_FIELDS = ("nodes", "edges")
_DESCRIBED_LETTERS = 200


@dataclass(frozen=True)
class WeisfeilerLehman(Counting):
    """The inner product of the counts of node labels, summed over the rounds 0 to `iterations`.

    Each round relabels a node by its own label and those of its neighbours. A graph is one of:

    - a NetworkX graph, whose nodes carry the attribute `label`. A directed one looks along its arrows;
    - a pair (nodes, edges), or a mapping or table row with those names. `nodes` lists the labels of the nodes
      0, 1, ..., or maps each node to its label. `edges` are undirected pairs of nodes.

    With `label=None`, all nodes are alike. `normalize` divides by the norms of both graphs' counts, so that
    size alone is no difference.

    >>> water, peroxide = (["H", "O", "H"], [(0, 1), (1, 2)]), (list("HOOH"), [(0, 1), (1, 2), (2, 3)])
    >>> WeisfeilerLehman(1, normalize=False)([water], [peroxide])
    array([[10.]])
    """

    iterations: int = 3
    normalize: bool = True
    label: str | None = "label"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("iterations", self.iterations, 0, 100)

    @property
    def blind_spot(self) -> str:
        return f"anything but how often each subtree up to height {self.iterations} occurs on average"

    def reads(self, sample: Sample) -> Sample:
        return sample.select(_FIELDS) if set(_FIELDS) <= set(sample.names) else sample

    def items(self, sample: Sample) -> tuple[list[Any], Ints]:
        sample = self.reads(sample)
        if sample.names != _FIELDS:
            return super().items(sample)
        return list(zip(sample.column(0), sample.column(1), strict=True)), np.arange(len(sample))

    def parts(self, items: list[Any], where: Callable[[int], str]) -> Parts:
        graphs = []
        for position, item in enumerate(items):
            try:
                graphs.append(_read_graph(item, self.label))
            except (InputError, InputTypeError) as error:
                raise type(error)(f"{where(position)} {error}") from None
        forest = _Forest.of(graphs)
        rounds = forest.rounds(self.iterations)
        nodes = len(forest.graph)
        return Parts(
            np.tile(forest.graph, len(rounds)),
            np.concat(rounds),
            lambda at: forest.subtree(at % nodes, at // nodes, _DESCRIBED_LETTERS),
        )


@dataclass(frozen=True)
class _Graph:
    labels: list[Hashable]
    arrows: list[tuple[int, int]]


def _read_graph(item: Any, label: str | None) -> _Graph:
    if hasattr(item, "is_directed"):
        nodes, edges, directed = _labels_of(item, label), item.edges(), item.is_directed()
    else:
        nodes, edges, directed = *_fields(item), False
    place = {node: i for i, node in enumerate(nodes if isinstance(nodes, Mapping) else range(len(nodes)))}
    labels = list(nodes.values() if isinstance(nodes, Mapping) else nodes)
    try:
        arrows = [(place[a], place[b]) for a, b in edges]
        set(labels)
    except KeyError as error:
        raise InputError(
            f"has an edge to {error.args[0]!r}, which is not one of its {len(place)} nodes. Listed nodes are"
            " numbered from 0."
        ) from None
    except (TypeError, ValueError):
        raise InputTypeError("needs pairs of nodes as edges, and strings or numbers as labels.") from None
    if not directed:
        arrows += [(b, a) for a, b in arrows if a != b]
    # A list of edges may name each one in both directions.
    arrows = arrows if hasattr(item, "is_directed") else list(set(arrows))
    return _Graph([None] * len(labels) if label is None else labels, arrows)


def _fields(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping) and all(name in item for name in _FIELDS):
        item = [item[name] for name in _FIELDS]
    if isinstance(item, list | tuple) and len(item) == 2 and all(hasattr(part, "__len__") for part in item):
        return item[0], item[1]
    raise InputTypeError(
        f"holds a value of type {type(item).__name__}, but WeisfeilerLehman needs a list of graphs: NetworkX"
        ' graphs, pairs (nodes, edges), or mappings with the keys "nodes" and "edges".'
    )


def _labels_of(graph: Any, label: str | None) -> dict[Any, Any]:
    attributes = dict(graph.nodes(data=True))
    names = set(chain.from_iterable(attributes.values()))
    if label is not None and label not in names and (names or (attributes and label != "label")):
        raise InputError(
            f"has no node attribute {label!r}{f', but {listing(sorted(names, key=str))}' * bool(names)}."
            " Name the one that holds the labels with label=..., or use label=None for none."
        )
    return {node: own.get(label) for node, own in attributes.items()}


@dataclass(frozen=True)
class _Forest:
    """All graphs as one."""

    graph: Ints
    labels: list[Hashable]
    sources: Ints
    targets: Ints

    @classmethod
    def of(cls, graphs: list[_Graph]) -> _Forest:
        sizes = np.array([len(graph.labels) for graph in graphs])
        ends: Iterable[int] = chain.from_iterable(chain.from_iterable(graph.arrows for graph in graphs))
        offsets = np.repeat(np.cumsum(sizes) - sizes, [len(graph.arrows) for graph in graphs])
        sources, targets = np.fromiter(ends, np.intp).reshape(-1, 2).T + offsets
        # NaN is unequal to itself, but every missing label is the same label.
        labels = [label if label == label else None for graph in graphs for label in graph.labels]
        return cls(np.repeat(np.arange(len(graphs)), sizes), labels, sources, targets)

    def rounds(self, iterations: int) -> list[Ints]:
        """Each round's labels as 64-bit hashes. A sum of hashes stands for the neighbours in any order."""
        codes: dict[Hashable, int] = {}
        first = np.array([codes.setdefault(label, len(codes)) for label in self.labels], np.uint64)
        rounds = [_scramble(first)]
        for _ in range(iterations):
            combined = _scramble(~rounds[-1])
            np.add.at(combined, self.sources, rounds[-1][self.targets])
            rounds.append(_scramble(combined))
        return rounds

    def subtree(self, node: int, height: int, letters: int) -> str:
        """As in C(C,C,O): a label, and in brackets the subtrees of its neighbours. Cut near `letters`."""
        own = "•" if self.labels[node] is None else str(self.labels[node])
        if not height:
            return own
        neighbours = self.targets[self.sources == node]
        if letters < 2 * max(len(neighbours), 1):
            return f"{own}(…)"
        share = (letters - len(own) - 2) // max(len(neighbours), 1)
        return f"{own}({','.join(sorted(self.subtree(other, height - 1, share) for other in neighbours))})"


def _scramble(keys: Ints) -> Ints:
    """A one-to-one map of 64 bits in which each bit moves all others."""
    mixed: Any = keys + np.uint64(0x9E3779B97F4A7C15)
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> 31
        mixed *= np.uint64(odd)
    return np.asarray(mixed ^ (mixed >> 31))
