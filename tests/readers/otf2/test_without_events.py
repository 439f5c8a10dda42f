"""An experiment that was passed on without its event files."""

import shutil

import pytest
from support import EXAMPLE, cli

from scorep_sigclust import InputError, analyze


@pytest.fixture(params=["traces", "*.evt"])
def experiment(request, tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "run", ignore=shutil.ignore_patterns(request.param))


def test_the_profile_beside_it_is_read_with_a_warning(experiment, tmp_path):
    result, named = analyze(experiment, tmp_path / "out"), analyze(experiment / "profile.cubex")
    assert result.run.kind == "profile" and result.labels.tolist() == named.labels.tolist()
    assert result.warnings[1:] == named.warnings and "profile.cubex was read instead" in result.warnings[0]
    assert cli("verify", experiment, tmp_path / "out").returncode == 0


def test_without_a_profile_the_error_names_what_is_missing(experiment):
    (experiment / "profile.cubex").unlink()
    with pytest.raises(InputError, match=r"traces.*missing"):
        analyze(experiment, jobs=1)
