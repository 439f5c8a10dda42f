#!/bin/sh
#SBATCH --job-name=scorep-sigclust
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
#
# Analyses a Score-P experiment: as the last line of a job script, or as a job of its own.
#
#     analyze.sh EXPERIMENT [options of scorep-sigclust]
#
# The result is EXPERIMENT-sigclust, unless -o names another. After a time limit, the same command goes on.
#
#     SIGCLUST_COMMAND    the program (scorep-sigclust)
#     SIGCLUST_LAUNCHER   what starts it on a trace (srun in a job of several tasks); empty for this node only
set -eu

fail() {
    printf 'analyze.sh: %s\n' "$2" >&2
    exit "$1"
}

case ${1-} in '' | -*) fail 2 "usage: analyze.sh EXPERIMENT [options of scorep-sigclust]" ;; esac
[ -d "$1" ] || fail 1 "$1: is not a directory; give the run's SCOREP_EXPERIMENT_DIRECTORY"
experiment=$(CDPATH='' cd -- "$1" && pwd)
shift

program=${SIGCLUST_COMMAND:-scorep-sigclust}
command -v "$program" >/dev/null || fail 1 "$program: not found; put it on PATH, or set SIGCLUST_COMMAND"

# One process reads a profile, however many are started.
launcher=
for anchor in "$experiment"/*.otf2; do
    [ -e "$anchor" ] || continue
    [ "${SLURM_NTASKS:-1}" = 1 ] || launcher=srun
    launcher=${SIGCLUST_LAUNCHER-$launcher}
done

# With exec, the SIGTERM at a time limit reaches the analysis, which then keeps its finished work.
set -f
# shellcheck disable=SC2086 # the launcher may have options
exec $launcher "$program" "$experiment" -o "$experiment-sigclust" --resume "$@"
