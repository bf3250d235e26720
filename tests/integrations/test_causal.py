import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc

import meanmap as mm
from meanmap.integrations.causal import pvalue, register


@pytest.fixture
def collider():
    """a → c ← b and c → d, where no two are correlated with a."""
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 500))
    c = a**2 + 1.5 * b + 0.5 * noise[0]
    return np.column_stack([a, b, c, 2 * np.tanh(c / 2) + 0.5 * noise[1]])


def test_pc_finds_a_graph_that_correlations_miss(collider):
    register()
    found = pc(collider, 0.01, indep_test="meanmap", show_progress=False)
    assert sorted(found.find_fully_directed()) == [(0, 2), (1, 2), (2, 3)]
    assert (0, 2) not in pc(collider, 0.01, show_progress=False).find_adj()


def test_pvalue_takes_any_form_of_no_conditions(collider):
    a, _, c, d = collider.T
    plain = mm.hsic_test(a, d, rng=0).pvalue
    assert {pvalue(a, d, z) for z in (None, [], collider[:, :0], pd.DataFrame(collider)[[]])} == {plain}
    assert plain < 0.01 < pvalue(a[:, None], d[:, None], c[:, None])
