#!/bin/sh
# Submits a measurement, and an analysis that starts when the measurement has succeeded.
#
#     submit.sh JOB EXPERIMENT [options of scorep-sigclust]
#
# JOB is a job script, which gets EXPERIMENT as SCOREP_EXPERIMENT_DIRECTORY, or the id of a submitted job.
#
#     SIGCLUST_SBATCH   sbatch options of the analysis, such as "--partition=short --ntasks=16"
#                       With a number of tasks, each gets one CPU.
set -eu

fail() {
    printf 'submit.sh: %s\n' "$2" >&2
    exit "$1"
}

usage="usage: submit.sh JOB EXPERIMENT [options of scorep-sigclust]"
case ${1-} in '' | -*) fail 2 "$usage" ;; esac
case ${2-} in '' | -*) fail 2 "$usage" ;; /*) experiment=$2 ;; *) experiment=$PWD/$2 ;; esac
job=$1
shift 2

# Found now, not after the measurement has waited and run.
analysis=$(dirname -- "$(readlink -f -- "$0")")/analyze.sh
[ -r "$analysis" ] || fail 1 "$analysis: cannot be read; keep it beside submit.sh"
program=${SIGCLUST_COMMAND:-scorep-sigclust}
command -v "$program" >/dev/null || fail 1 "$program: not found; put it on PATH, or set SIGCLUST_COMMAND"

case $job in
*[!0-9]*)
    [ -f "$job" ] || fail 1 "$job: is neither a job script nor a job id"
    job=$(SCOREP_EXPERIMENT_DIRECTORY=$experiment sbatch --parsable "$job")
    job=${job%%;*} # a federation adds ";cluster"
    echo "measurement: job $job"
    ;;
esac

# A task reads on one CPU, so it would leave idle the others that analyze.sh asks for.
options=${SIGCLUST_SBATCH-}
case " $options" in *" --ntasks"* | *" -n"*) options="--cpus-per-task=1 $options" ;; esac

set -f
# shellcheck disable=SC2086 # a list of options
dependent=$(sbatch --parsable --dependency="afterok:$job" --kill-on-invalid-dep=yes $options \
    "$analysis" "$experiment" "$@") ||
    fail 1 "the analysis was not submitted; job $job stays, so try again with its id as JOB"
echo "analysis: job ${dependent%%;*}, after job $job"
