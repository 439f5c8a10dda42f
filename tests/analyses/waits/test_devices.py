"""A host waits for kernels, and the causes, the critical path and predictions go through them."""

import pytest
from support.meetings import (
    ALLREDUCE,
    CAUSES,
    PLANTED_SECONDS,
    Play,
    costs_in,
    critical_in,
    savings,
    waits_in,
)
from support.scenes import late_kernel

from scorep_sigclust import analyze
from scorep_sigclust.analyses.waits.styles import Style, style_of
from scorep_sigclust.model.changes import Evened, Scaled, Without
from scorep_sigclust.model.definitions import Region

SOLVE_SECONDS = 0.04  # on each GPU
CLOSE = {"rel": 0.01, "abs": 1e-3}


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("call", ["cudaDeviceSynchronize", "cudaMemcpy", "cuMemcpyDtoHAsync_v2", "cudaFree"])
def test_an_mpi_wait_is_charged_to_a_kernel_on_another_ranks_gpu(tmp_path, cause, call):
    result, late = late_kernel(cause, call).analyse(tmp_path), PLANTED_SECONDS * (cause != "none")
    waits, costs, critical = waits_in(result), costs_in(result), critical_in(result)
    assert (waits["DEVICE"], waits["ALL_TO_ALL"]) == pytest.approx(
        (4 * SOLVE_SECONDS + late, 3 * late), **CLOSE
    )
    assert costs["planted"] + costs["solve"] == pytest.approx(waits.total(), **CLOSE)
    # The blame for an MPI wait is shared over all that the late rank's host has waited for.
    assert costs["planted"] >= 0.99 * (late + 3 * late * late / (late + SOLVE_SECONDS))
    assert (critical["planted"], critical["solve"], critical[call]) == pytest.approx(
        (late, SOLVE_SECONDS, 0), **CLOSE
    )


def test_predictions_go_through_kernels(tmp_path):
    found = savings(
        late_kernel("moving").finish(tmp_path),
        halved=lambda paths: Scaled(paths("planted"), 0.5),
        slower=lambda paths: Scaled(paths("solve"), 2),
        evened=lambda paths: Evened(paths("planted")),
        waiting_call=lambda paths: Scaled(paths("cudaDeviceSynchronize"), 0),
        network=lambda paths: Without.NETWORK,
    )
    expected = {"halved": PLANTED_SECONDS / 2, "slower": -SOLVE_SECONDS, "evened": 0.75 * PLANTED_SECONDS}
    assert found == pytest.approx(expected | {"waiting_call": 0, "network": 0}, **CLOSE)


def overlapping(host_ticks, kernel_ticks, call="cudaDeviceSynchronize", call_ticks=0):
    play = Play(1)
    stream = play.stream(0)
    play.until(0, play.named("cudaLaunchKernel", "cuda", "wrapper"))
    play.skip_to(stream, play.now[0])
    play.call(stream, play.named("kernel", "cuda", "kernel"), lasts=kernel_ticks)
    play.call(0, "host_work", lasts=host_ticks)
    play.until(0, play.named(call, "cuda", "wrapper"), max(play.now[stream], play.now[0] + call_ticks))
    play.collective("MPI_Allreduce", ALLREDUCE)
    return play


@pytest.mark.parametrize(("host", "kernel"), [(60_000, 100_000), (100_000, 60_000)])
def test_of_host_and_kernel_side_by_side_only_the_longer_matters(tmp_path, host, kernel):
    source = overlapping(host, kernel).finish(tmp_path)
    names = "host_work", "kernel"
    found = savings(source, **{name: lambda paths, name=name: Scaled(paths(name), 0) for name in names})
    assert found == pytest.approx(
        {"host_work": 0.04 * (host > kernel), "kernel": 0.04 * (kernel > host)}, **CLOSE
    )
    assert costs_in(analyze(source, jobs=1))["kernel"] == pytest.approx(0.04 * (kernel > host), **CLOSE)


@pytest.mark.parametrize(("kernel", "call_ticks"), [(10_050, 0), (11_000, 5000)])
def test_an_asynchronous_copy_has_not_waited_for_a_kernel_that_happens_to_end(tmp_path, kernel, call_ticks):
    play = overlapping(10_000, kernel, "cudaMemcpyAsync", call_ticks)
    assert waits_in(play.analyse(tmp_path))["DEVICE"] == 0


@pytest.mark.parametrize("name", ["launch and wait", "cudaLaunchKernel", "cudaDeviceSynchronize"])
def test_a_range_that_the_program_names_is_no_call(tmp_path, name):
    assert style_of(Region(name, paradigm="cuda", role="code"))[0] == Style.NONE
    plain, named = (late_kernel(around=own).analyse(tmp_path / str(bool(own))) for own in (None, name))
    assert waits_in(named) == pytest.approx(waits_in(plain))


@pytest.mark.parametrize(
    ("name", "paradigm", "role", "style"),
    [
        ("hipEventSynchronize", "hip", "wrapper", Style.DEVICE_WAIT),
        ("DEVICE SYNCHRONIZE", "cuda", "implicit barrier", Style.DEVICE_WAIT),
        ("acc_wait@a.f90:3", "openacc", "function", Style.DEVICE_WAIT),
        ("!$omp target @a.c:3", "openmp target", "taskwait", Style.DEVICE_WAIT),
        ("clEnqueueNDRangeKernel", "opencl", "wrapper", Style.LAUNCH),
        ("cudaGraphLaunch", "cuda", "wrapper", Style.LAUNCH),
        ("clEnqueueReadBuffer", "opencl", "wrapper", Style.DEVICE_MEMORY),
        ("acc_data@finish_and_wait.f90:3", "openacc", "function", Style.NONE),
        ("cudaStreamWaitEvent", "cuda", "wrapper", Style.NONE),
        ("cudaGraphAddMemcpyNode", "cuda", "wrapper", Style.NONE),
        ("cudaDeviceSynchronize", "user", "function", Style.NONE),
    ],
)
def test_calls_are_known_by_their_whole_names(name, paradigm, role, style):
    assert style_of(Region(name, paradigm=paradigm, role=role))[0] == style


def test_a_real_host_waits_for_its_two_kernels(trace):
    """otf2-print shows them to take 4.74 and 1.63 s, one after the other."""
    result = analyze(trace("fastotf2-mi300"), jobs=1)
    for seconds in (costs_in(result), critical_in(result)):
        (heavy, first), (light, second) = seconds.most_common(2)
        assert (heavy[:5], light[:5]) == ("heavy", "light")
        assert (first, second) == pytest.approx((4.74, 1.63), rel=0.01)
    found = savings(trace("fastotf2-mi300"), heavy=lambda paths: Scaled(paths("heavy_kernel"), 0.5))
    assert found["heavy"] == pytest.approx(4.74 / 2, rel=0.01)


def test_real_waits_in_synchronisations_and_copies_go_to_kernels(trace):
    """The ranks spend 8.32 s in cuStreamSynchronize, and 0.78 s in copies that are called asynchronous."""
    result = analyze(trace("casita-cloverleaf-oaccregions-cudafull"), jobs=1, disable=["iterations"])
    of_kernels = sum(seconds for name, seconds in costs_in(result).items() if "_gpu" in name)
    assert waits_in(result)["DEVICE"] == pytest.approx(8.32 + 0.78, rel=0.03)
    assert of_kernels == pytest.approx(waits_in(result)["DEVICE"], rel=0.02)
