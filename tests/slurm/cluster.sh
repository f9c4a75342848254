#!/usr/bin/env bash
# Runs a command beside a one-node SLURM, on Debian or Ubuntu. The daemons live in namespaces of
# their own, so they listen on a private loopback and end with the command.
set -euo pipefail

if [ "$(id -u)" != 0 ]; then
  exec sudo --preserve-env=POINTTRANSFER_WHOLE_GRID "$0" "$@"
fi

if [ -z "${POINTTRANSFER_TEST_CLUSTER:-}" ]; then
  packages=(slurmctld slurmd slurm-client munge iproute2)
  if [ "$(dpkg-query -W -f '${Status}\n' "${packages[@]}" 2>&1 | grep -c 'ok installed')" != 5 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
  fi
  export POINTTRANSFER_TEST_CLUSTER
  POINTTRANSFER_TEST_CLUSTER=$(mktemp -d)
  trap 'rm -rf "$POINTTRANSFER_TEST_CLUSTER"' EXIT
  unshare --net --pid --uts --fork --kill-child --mount-proc "$0" "$@"
  exit
fi

home=$POINTTRANSFER_TEST_CLUSTER
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, SLURM resolves no address

mkdir "$home"/{etc,state,spool}
for gpu in 0 1; do mknod "$home/gpu$gpu" c 1 3; done # stand-ins, which PyTorch cannot use
echo "Name=gpu File=$home/gpu[0-1] Flags=nvidia_gpu_env" >"$home/etc/gres.conf"
sed "s|@HOME@|$home|" "$(dirname "$0")/slurm.conf" >"$home/etc/slurm.conf"
mount --bind "$home/etc" /etc/slurm # job steps do not see SLURM_CONF

(umask 077 && head -c 128 /dev/urandom >"$home/munge.key")
munged --force --key-file "$home/munge.key" --socket "$home/munge.sock" \
  --pid-file "$home/munge.pid" --log-file "$home/munge.log" --seed-file "$home/munge.seed" 2>/dev/null
slurmctld -c
slurmd -N localhost

for _ in $(seq 60); do
  if [ "$(sinfo --noheader --partition cpu --format %T)" = idle ]; then
    "$@"
    exit
  fi
  sleep 1
done
tail "$home"/*.log
exit 1
