import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from meanmap.data.convert import as_sample
from meanmap.data.subsample import subsample
from meanmap.errors import MeanmapError
from meanmap.kernels import WeisfeilerLehman
from tests.kernels.catalogue import CASES, take

CASE = CASES["subtrees"]


def as_networkx(graph, attribute="label"):
    built = nx.Graph()
    built.add_nodes_from(
        (f"n{i}", {attribute: label}) for i, label in reversed(list(enumerate(graph["nodes"])))
    )
    built.add_edges_from((f"n{a}", f"n{b}") for a, b in graph["edges"])
    return built


@pytest.mark.parametrize(
    "convert",
    [
        as_networkx,
        lambda g: (g["nodes"], g["edges"]),
        lambda g: (np.array(g["nodes"]), np.array(g["edges"], dtype=int).reshape(-1, 2)),
        lambda g: (g["nodes"], g["edges"] + [(b, a) for a, b in g["edges"]]),
        lambda g: ({-i: label for i, label in enumerate(g["nodes"])}, [(-a, -b) for a, b in g["edges"]]),
    ],
)
def test_every_form_of_a_graph_is_the_same_graph(convert):
    rows = CASE.rows(12)
    assert_allclose(CASE.kernel([convert(graph) for graph in rows], rows), CASE.gram(rows))


def test_a_table_of_nodes_and_edges():
    rows = CASE.rows(12)
    assert_allclose(CASE.kernel(pd.DataFrame(rows).assign(weight=1.0)), CASE.gram(rows))


def test_node_attributes_are_never_ignored_silently():
    rows = CASE.rows(5)
    named = [as_networkx(graph, "element") for graph in rows]
    with pytest.raises(MeanmapError, match="'element'"):
        WeisfeilerLehman(2)(named)
    assert_allclose(WeisfeilerLehman(2, label="element")(named), CASE.gram(rows))
    plain = [{**graph, "nodes": ["x"] * len(graph["nodes"])} for graph in rows]
    assert_allclose(WeisfeilerLehman(2, label=None)(named), CASE.gram(plain))


def test_unlabelled_directed_and_empty_graphs():
    kernel = WeisfeilerLehman(1, normalize=False)
    # 3·4 pairs of nodes, then 2·2 pairs of ends and 1·2 of inner nodes.
    assert kernel([nx.path_graph(3)], [nx.path_graph(4)]).item() == 18
    # Along the arrows, 1·1 pairs have no neighbour and 2·3 have one.
    assert kernel([nx.path_graph(3, nx.DiGraph)], [nx.path_graph(4, nx.DiGraph)]).item() == 19
    assert WeisfeilerLehman()([nx.Graph(), nx.Graph()]).tolist() == [[0, 0], [0, 0]]


def test_leading_features_name_subtrees():
    water, hydroxyl = (list("HOH"), [(0, 1), (1, 2)]), (list("OH"), [(0, 1)])
    found = WeisfeilerLehman(2, normalize=False).leading_features([water, hydroxyl], [1, -1], 100)
    assert found[0] == ("H(O(H,H))", 2)
    assert dict(found[1:]) == {
        **dict.fromkeys(["H", "H(O)", "O(H,H)", "O(H(O),H(O))"], 1),
        **dict.fromkeys(["O(H)", "O(H(O))", "H(O(H))"], -1),
    }


def test_the_name_of_a_huge_subtree_is_cut():
    names = [name for name, _ in WeisfeilerLehman(8).leading_features([nx.complete_graph(30)], [1.0], 9)]
    assert max(map(len, names)) <= 300


@pytest.mark.parametrize("convert", [dict, as_networkx])
def test_landmarks_do_not_depend_on_where_a_graph_stands(convert):
    rows = [convert(graph) for graph in CASE.rows(60)]
    shuffled = take(rows, np.random.default_rng(0).permutation(60))
    a, b = (subsample(as_sample(each), 10).cells().tolist() for each in (rows, shuffled))
    assert_allclose(CASE.kernel(a, b).diagonal(), 1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"nodes": ["C", "O"], "edges": [(1, 2)]}, "Row 1 .* edge to 2"),
        ({"nodes": ["C", "O"], "edges": [(0, 1, 2.0)]}, "pairs of nodes"),
        ({"nodes": [["C"]], "edges": []}, "as labels"),
        ({"atoms": ["C"]}, "list of graphs"),
    ],
)
def test_a_bad_graph_is_named(bad, message):
    with pytest.raises(MeanmapError, match=message):
        WeisfeilerLehman()([CASE.rows(1)[0], bad])
