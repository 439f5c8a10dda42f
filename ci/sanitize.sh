#!/usr/bin/env bash
# Runs the tests that reach the C core, its bindings included, on a build with the address and undefined-behaviour
# sanitizers. Arguments replace the tests; those that cap the address space cannot run this way.
set -euo pipefail
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"
repository=$PWD build=$PWD/build/sanitized
[ $# -gt 0 ] || set -- tests/readers/otf2/test_{readers,damage,repeated_messages,thread_counters}.py \
    tests/outputs/messages/test_messages_store.py tests/message_commands/test_{expand,times}.py \
    tests/model/test_{window,focus}.py \
    tests/outputs/perfetto tests/outputs/report/test_evidence.py tests/analyses/waits/test_{replay,blocks}.py \
    -k "not (every_shared_trace or much_smaller or memory_does_not_grow or worked_out)"

rm -rf "$build"
mkdir -p "$build"
cp -r scorep_sigclust "$build"
rm -f "$build"/scorep_sigclust/native/*.so
gcc -std=gnu11 -g -O1 -ffp-contract=off -fsanitize=address,undefined -fno-sanitize-recover=all -shared -fPIC \
    -isystem "$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    -o "$build/scorep_sigclust/native/_core.so" -Iscorep_sigclust/native scorep_sigclust/native/*/*.c

# Python imports from its working directory first, so the tests and their subprocesses get this build.
cd "$build"
# Python's own allocator would hide overruns. Leaks are left to the fuzzers, as Python keeps memory at exit.
export PYTHONPATH=$build PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD
python -c 'import sys; from scorep_sigclust.native import _core; assert _core.__file__.startswith(sys.argv[1])' "$build"
python -m pytest --capture=sys "${@/#tests/$repository/tests}"
