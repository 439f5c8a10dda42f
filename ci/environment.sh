# Sourced by the other commands: goes to the repository's root, and puts a current .venv first on PATH.
# shellcheck shell=bash
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
[ -x .venv/bin/python ] || python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"

# Installing builds the C core, so it is repeated when that or the project's metadata has changed.
if [ ! -e .venv/installed ] ||
    [ -n "$(find pyproject.toml setup.py scorep_sigclust/native/*/*.[ch] -newer .venv/installed)" ]; then
    python -m pip install --quiet --editable '.[dev]'
    touch .venv/installed
fi
