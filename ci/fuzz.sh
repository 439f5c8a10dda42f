#!/bin/sh
# Runs the fuzzers of tests/fuzz: ci/fuzz.sh [SECONDS [core|expand|job|replay]...]. Needs clang with libFuzzer.
# Each gets SECONDS (20). Inputs that fail, and the corpora, stay in build/fuzz or in $FUZZ_DIRECTORY.
set -eu
cd "$(dirname "$0")/.."
seconds=${1:-20} work=${FUZZ_DIRECTORY:-build/fuzz} seed=${FUZZ_SEED:-1}
if [ $# -gt 1 ]; then shift; else set -- core expand job replay; fi
export PYTHONPATH="tests${PYTHONPATH:+:$PYTHONPATH}"
mkdir -p "$work"
python tests/fuzz/seeds.py "$work"

for target; do
    if [ -e "tests/fuzz/$target.py" ]; then
        python "tests/fuzz/$target.py" "$work" "$seconds" "$seed"
        continue
    fi
    # shellcheck disable=SC2046
    clang -std=gnu11 -g -O1 -ffp-contract=off -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        -Iscorep_sigclust/native -o "$work/$target" "tests/fuzz/$target.c" \
        $(find scorep_sigclust/native -name '*.c' ! -path '*/python/*')
    FUZZ_TABLES="$work/tables" "$work/$target" -seed="$seed" -max_total_time="$seconds" -max_len=4096 -timeout=20 \
        -rss_limit_mb=1024 -verbosity=0 -print_final_stats=1 -print_funcs=0 \
        -artifact_prefix="$work/$target-" "$work/$target-corpus"
done
