#!/bin/sh
# Written by scorep-sigclust plan.
# Starts a program so that only the kept ranks record in full:  srun PLAN/launch ./app [ARGUMENTS]
# The variables have a prefix so that they replace none of the program's environment.

sigclust_planned='@RANKS@'
sigclust_mode='@MODE@'
sigclust_filter='@FILTER@'
sigclust_memory='@MEMORY@'
sigclust_kept=' @KEPT@ '

say() { printf 'scorep-sigclust launch: %s\n' "$*" >&2; }
stop() { say "error: $*"; exit 1; }

[ $# -gt 0 ] || { say "usage: srun $0 PROGRAM [ARGUMENTS]"; exit 2; }
case ${1##*/} in
srun | mpirun | mpiexec | aprun | prterun)
    say "error: each rank must run this script, so put the launcher first: $1 $0 PROGRAM"
    exit 2
    ;;
esac

# SLURM comes last: under mpirun in an allocation, its variables describe mpirun's daemons.
sigclust_size=
if [ -n "${OMPI_COMM_WORLD_RANK-}" ]; then
    sigclust_rank=$OMPI_COMM_WORLD_RANK sigclust_size=${OMPI_COMM_WORLD_SIZE-}
elif [ -n "${PMI_RANK-}" ]; then
    sigclust_rank=$PMI_RANK sigclust_size=${PMI_SIZE-}
elif [ -n "${PALS_RANKID-}" ]; then
    sigclust_rank=$PALS_RANKID sigclust_size=${PMI_SIZE-}
elif [ -n "${PMIX_RANK-}" ]; then
    sigclust_rank=$PMIX_RANK
    case ${PMIX_NAMESPACE-} in slurm.pmix.*) sigclust_size=${SLURM_STEP_NUM_TASKS:-${SLURM_NTASKS-}} ;; esac
elif [ -n "${SLURM_PROCID-}" ]; then
    sigclust_rank=$SLURM_PROCID sigclust_size=${SLURM_STEP_NUM_TASKS:-${SLURM_NTASKS-}}
else
    stop "no rank in the environment; start this script with srun, mpirun or mpiexec"
fi
case $sigclust_rank in
*[!0-9]* | 0?* | ??????????*) stop "the launcher gives the rank '$sigclust_rank', which is not a rank number" ;;
esac

sigclust_advice="run it with $sigclust_planned, or plan from a first run of this size"
if [ -n "$sigclust_size" ] && [ "$sigclust_size" != "$sigclust_planned" ]; then
    stop "the job has $sigclust_size ranks, but the plan is for $sigclust_planned; $sigclust_advice"
elif [ "$sigclust_rank" -ge "$sigclust_planned" ]; then
    stop "the job has a rank $sigclust_rank, but the plan is for $sigclust_planned ranks; $sigclust_advice"
elif [ -z "$sigclust_size" ] && [ "$sigclust_rank" = 0 ]; then
    say "warning: this launcher does not tell the job's size; the plan is for $sigclust_planned ranks"
fi

# An absolute path, since the program may change directory before Score-P starts.
sigclust_self=$0
[ ! -L "$0" ] || sigclust_self=$(readlink -f -- "$0")
case $sigclust_self in /*) ;; *) sigclust_self=$PWD/$sigclust_self ;; esac
sigclust_plan=${sigclust_self%/*}

# Score-P records everything if it cannot read a file. Kept ranks look too, so that all stop together.
need() { [ -r "$1" ] || stop "$1: cannot be read; keep the plan's files together, where all nodes see them"; }
need "$sigclust_plan/others.filter"
[ "$sigclust_mode" != mute ] || need "$sigclust_plan/others.selective"
[ "$sigclust_filter" = none ] || need "$sigclust_plan/scorep.filter"

# A rank that runs out of memory writes its buffer out, and all others wait. A larger setting stays.
mebibytes() {
    set -- "${1%%[!0-9]*}" "${1#"${1%%[!0-9]*}"}"
    case ${1:+given}:$2 in
    given:*[Gg]*) echo "$(($1 * 1024))" ;;
    given:*[Mm]*) echo "$1" ;;
    given:*[Kk]*) echo "$(($1 / 1024))" ;;
    *) echo "$((${1:-0} / 1048576))" ;;
    esac
}
if [ -n "$sigclust_memory" ] && [ "$(mebibytes "${SCOREP_TOTAL_MEMORY-}")" -lt "${sigclust_memory%M}" ]; then
    export SCOREP_TOTAL_MEMORY="$sigclust_memory"
fi

case $sigclust_kept in
*" $sigclust_rank "*)
    # A new filter holds the first run's rules too. Without one, those serve unless the user names others.
    case $sigclust_filter:${SCOREP_FILTERING_FILE-} in
    new:* | used:) export SCOREP_FILTERING_FILE="$sigclust_plan/scorep.filter" ;;
    esac
    ;;
*)
    # Muted ranks get the filter too: it lowers their overhead, and still holds in a build without --user.
    export SCOREP_FILTERING_FILE="$sigclust_plan/others.filter"
    [ "$sigclust_mode" != mute ] || export SCOREP_SELECTIVE_CONFIG_FILE="$sigclust_plan/others.selective"
    ;;
esac
exec "$@"
