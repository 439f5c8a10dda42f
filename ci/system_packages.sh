#!/usr/bin/env bash
# Installs, as root on Debian, every packaged tool that the tests use.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
    build-essential chromium clang eztrace git libclang-rt-dev libeztrace-dev libopenmpi-dev libpfm4 linux-perf \
    locales openmpi-bin otf2-tools shellcheck vite xauth xvfb >/dev/null
