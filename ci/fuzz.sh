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

flags="-std=gnu11 -g -O1 -ffp-contract=off -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all"
native=$PWD/scorep_sigclust/native
rm -rf "$work/objects"

# All harnesses link the same objects, so the core is compiled once.
compile_core() {
    mkdir "$work/objects"
    for source in "$native"/*/*.c; do
        folder=$(basename "$(dirname "$source")")
        # shellcheck disable=SC2086
        [ "$folder" = python ] || clang $flags -I"$native" -c "$source" -o "$work/objects/$folder-$(basename "$source").o"
    done
}

for target; do
    if [ -e "tests/fuzz/$target.py" ]; then
        python "tests/fuzz/$target.py" "$work" "$seconds" "$seed"
        continue
    fi
    [ -d "$work/objects" ] || compile_core
    # shellcheck disable=SC2086
    clang $flags -I"$native" -o "$work/$target" "tests/fuzz/$target.c" "$work"/objects/*.o
    FUZZ_TABLES="$work/tables" "$work/$target" -seed="$seed" -max_total_time="$seconds" -max_len=4096 -timeout=20 \
        -rss_limit_mb=1024 -verbosity=0 -print_final_stats=1 -print_funcs=0 \
        -artifact_prefix="$work/$target-" "$work/$target-corpus"
done
