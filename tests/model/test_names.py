"""Names as the programmer wrote them, and labels that can be typed back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli

from scorep_sigclust import analyze
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.focus import region_paths
from scorep_sigclust.model.names import LONGEST_LABEL, function_labels, written_name


def tree_of(*paths):
    nodes = {(): 0}
    for path in paths:
        for length in range(1, len(path) + 1):
            nodes.setdefault(tuple(path[:length]), len(nodes))
    parents = [nodes[path[:-1]] for path in nodes]
    regions = [Region(path[-1] if path else "app") for path in nodes]
    return CallTree.ordered(parents, regions, [()] * len(nodes))[0]


def assert_labels_select_their_paths(tree):
    for path in range(0, len(tree), 1 + len(tree) // 25):
        meant = tree.below(tree.first_variants == tree.first_variants[path])
        assert np.array_equal(region_paths(tree.name(path), tree, "--focus"), meant), tree.name(path)


@pytest.mark.parametrize(
    ("recorded", "written"),
    [
        ("__advection_module_MOD_advection", "advection"),
        ("flow_mp_step_", "step"),
        ("_QMflowPstep", "step"),
        ("x_solve_", "x_solve"),
        ("relax.constprop.0", "relax"),
        ("int ComputeSYMGS_ref(const SparseMatrix&, const Vector&, Vector&)", "ComputeSYMGS_ref"),
        ("std::vector<int, std::allocator<int> > Mesh::owners<3>(int) const", "Mesh::owners"),
        ("double& Grid::operator()(int, int)", "Grid::operator()"),
        ("bool operator<(const Key&, const Key&)", "operator<"),
        ("void (anonymous namespace)::pack(void (*)(int))", "pack"),
        ("void Solver<T>::run() [with T = double]", "Solver::run"),
        ("Grid<float, 3>::relax", "Grid::relax"),
        ("void axpy<double>", "axpy"),
        ("_Z6vecAddPfS_", "vecAdd"),
        ("!$omp for @/home/a/src/force.c:12", "!$omp for @force.c:12"),
        ("MPI_Send", "MPI_Send"),
        ("read input (phase 1)", "read input (phase 1)"),
    ],
)
def test_a_name_is_as_the_programmer_wrote_it(recorded, written):
    assert written_name(recorded) == written


def test_a_module_is_named_only_where_it_tells_functions_apart():
    labels = function_labels(["__air_MOD_step", "__sea_MOD_step", "__sea_MOD_mix"])
    assert sorted(labels.values()) == ["air::step", "mix", "sea::step"]


def test_long_names_are_not_cut_where_they_differ():
    twins = [f"{'a' * 50}{middle}{'z' * 50}" for middle in ("left", "right")]
    labels = function_labels([*twins, "b" * 200])
    assert [labels[name] for name in twins] == twins
    assert len(labels["b" * 200]) == LONGEST_LABEL


def test_a_label_has_only_the_callers_that_tell_paths_apart():
    tree = tree_of(
        ["main", "setup", "halo", "send"], ["main", "step", "halo", "send"], ["main", "step", "add"]
    )
    labels = [tree.name(path) for path in range(1, len(tree))]
    assert labels == [
        *("main", "setup", "setup/halo", "setup/.../send"),
        *("step", "step/halo", "step/.../send", "add"),
    ]


NAMES = [
    "a",
    "b",
    "read/write",
    "__m_MOD_c",
    "__n_MOD_c",
    "void f(int)",
    "void f(double)",
    "!$omp for @x/y.c:3",
]


@given(st.lists(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4), max_size=6))
def test_any_label_can_be_typed_and_means_its_path(paths):
    assert_labels_select_their_paths(tree_of(*paths))


@pytest.mark.parametrize("name", ["cloverleaf-25", "hpcg-2-unfiltered", "tiny-recursion-4", "lulesh-8x2"])
def test_the_labels_of_real_runs_can_be_typed(trace, name):
    assert_labels_select_their_paths(analyze(trace(name) / "profile.cubex").run.tree)


def test_explain_has_no_mangled_names(trace, tmp_path):
    analyze(trace("npb-lu-W-16"), tmp_path / "out", write="messages", jobs=1)
    shown = cli("explain", tmp_path / "out", "0", "5").stdout
    assert "exchange_3 > " in shown and "_ > " not in shown
