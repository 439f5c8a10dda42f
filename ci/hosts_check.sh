#!/usr/bin/env bash
# Runs the mpi engine on three made-up hosts, and compares its result with the serial engine's: ci/hosts_check.sh TRACE
# Each host is a network namespace with a name and a scratch disk of its own. It needs root, iproute2 and Open MPI.
set -euo pipefail
trace=$(realpath "$1")
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"
work=$(mktemp -d) prefix=sigclust$$ hosts=(1 2 3)

clean_up() {
    for name in switch "${hosts[@]}"; do
        ip netns delete "$prefix-$name" 2>/dev/null || true
    done
    rm -rf "$work"
}
trap clean_up EXIT

ip netns add "$prefix-switch"
ip -n "$prefix-switch" link add bridge type bridge
ip -n "$prefix-switch" link set bridge up
for host in "${hosts[@]}"; do
    ip netns add "$prefix-$host"
    ip -n "$prefix-switch" link add "port$host" type veth peer name eth0 netns "$prefix-$host"
    ip -n "$prefix-switch" link set "port$host" master bridge up
    ip -n "$prefix-$host" address add "192.0.2.$host/24" dev eth0
    ip -n "$prefix-$host" link set eth0 up
    ip -n "$prefix-$host" link set lo up
    mkdir "$work/disk$host"
    echo "192.0.2.$host host$host" >>"$work/hosts"
done
echo "127.0.0.1 localhost" >>"$work/hosts"
mkdir "$work/scratch"

# Stands in for ssh: it runs a command line on a host, where the scratch directory is that host's own disk.
cat >"$work/login" <<LOGIN
#!/usr/bin/env bash
host=\${1#host}
shift
exec ip netns exec "$prefix-\$host" unshare --uts --mount bash -c "hostname host\$host &&
    mount --bind '$work/disk'\$host '$work/scratch' && mount --bind '$work/hosts' /etc/hosts && \$*"
LOGIN
chmod +x "$work/login"

"$work/login" host1 mpirun --allow-run-as-root --mca plm_rsh_agent "$work/login" --mca btl tcp,self --bind-to none \
    --host host1:2,host2:2,host3:1 -n 5 \
    "$PWD/.venv/bin/scorep-sigclust" "$trace" -o "$work/spread" --scratch "$work/scratch" >/dev/null
scorep-sigclust "$trace" -o "$work/serial" --engine serial >/dev/null
diff -r "$work/serial" "$work/spread"
left=$(find "$work"/disk* -mindepth 1)
[ -z "$left" ] || { echo "scratch files were left: $left"; exit 1; }
echo "five processes on three hosts write what the serial engine writes"
