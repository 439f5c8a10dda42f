#!/usr/bin/env bash
# Style and types of the Python, and the compiler's warnings on the C core.
set -euo pipefail
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"
ruff check .
ruff format --check .
mypy
lint-imports --no-cache
include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
"${CC:-cc}" -std=gnu11 -fsyntax-only -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Werror \
    -isystem "$include" -Iscorep_sigclust/native scorep_sigclust/native/*/*.c
