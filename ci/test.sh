#!/usr/bin/env bash
# Runs the tests in .venv, which it sets up. Arguments go to pytest; --quick selects the quick tier.
set -euo pipefail
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"
python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
