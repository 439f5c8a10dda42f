"""The layout of the terminal summary."""

import pytest
from support import EXAMPLE
from support.archives import Trace

from scorep_sigclust import analyze
from scorep_sigclust.cli.screen import screen
from scorep_sigclust.text import wrapped_table


def labels_by_question(result):
    sections = []
    for line in list(screen(result))[1:]:
        if line.startswith("=="):
            sections.append(set())
        else:
            sections[-1].add(line.partition("  ")[0])
    return sections


def test_each_line_stands_under_its_question_and_a_plugins_line_is_shown():
    result = analyze(EXAMPLE, jobs=1)
    result.headlines["Theirs"] = "a line"
    soundness, ranks, time, advice = labels_by_question(result)
    assert not soundness and "Accuracy" in ranks and "Finding" in advice
    assert {"Breakdown", "Hot spots", "Theirs"} <= time


@pytest.mark.parametrize(("name", "label"), [("comd-2-unfiltered", "Distorted"), ("heat-muted-16", "Muted")])
def test_a_fault_of_the_measurement_comes_first(trace, name, label):
    assert label in labels_by_question(analyze(trace(name), jobs=1))[0]


@pytest.mark.parametrize("has_function", [False, True])
def test_a_run_without_recorded_functions_is_not_called_sound(tmp_path, has_function):
    archive = Trace(2)
    for master in archive.masters:
        for name in ("MPI_Init", *["solve"] * has_function, "MPI_Barrier", "MPI_Finalize"):
            archive.call(master, name, lasts=10)
    soundness = labels_by_question(analyze(archive.write(tmp_path), jobs=1))[0]
    assert ("Functions" in soundness) != has_function


def test_lines_with_nothing_to_say_are_left_out(trace):
    result = analyze(trace("fastotf2-mi300"), jobs=1)
    assert not {"Accuracy", "Waits", "Iterations", "Detail"} & result.headlines.keys()


@pytest.mark.parametrize("columns", [80, 120])
def test_reasons_are_wrapped_to_the_terminal_and_never_cut(trace, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    result = analyze(trace("cloverleaf-25"), jobs=1)
    lines = list(screen(result))
    assert max(map(len, lines)) <= columns
    shown = " ".join(" ".join(lines).split())
    assert all(cluster.reason in shown for cluster in result.clusters)


def test_a_finding_points_to_its_source():
    result = analyze(EXAMPLE, jobs=1)
    result.headlines.clear()
    assert "heat.c:13" in "".join(screen(result))


def test_a_construct_and_a_figure_stay_on_one_line():
    text = f"{'x' * 30} !$omp do @a.f90:3 {'y' * 18} 12 ms"
    lines = wrapped_table([("A", text)], 43)
    assert [line[3:] for line in lines] == ["x" * 30, f"!$omp do @a.f90:3 {'y' * 18}", "12 ms"]
