#!/usr/bin/env bash
# Installs the last commit outside the checkout, and runs the main job. It builds the sdist from a clone and the wheel
# from that sdist, so a file that is missing from any of the three fails the check.
set -euo pipefail
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"
repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$repository" clone
python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
mv clone/examples/heat-noisy-36 example
rm -rf clone

python -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check dist/*.whl
venv/bin/scorep-sigclust example -o result >/dev/null 2>warnings
venv/bin/scorep-sigclust verify example result >/dev/null
if [ -s warnings ]; then
    cat warnings
    exit 1
fi
for output in traces.otf2 profile.cubex clusters.cubex report.html clusters.json; do
    test -s "result/$output"
done
echo "installs and runs: $(basename dist/*.whl)"
