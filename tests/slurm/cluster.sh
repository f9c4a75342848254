#!/usr/bin/env bash
# Runs a command beside a SLURM of two nodes, on Debian or Ubuntu. The daemons live in namespaces of
# their own, so they listen on a private loopback and end with the command.
set -euo pipefail

if [ "$(id -u)" != 0 ]; then
  exec sudo --preserve-env=POINTTRANSFER_WHOLE_GRID "$0" "$@"
fi

if [ -z "${POINTTRANSFER_TEST_CLUSTER:-}" ]; then
  # SLURM enforces a queue limit only with its accounting database.
  packages=(slurmctld slurmd slurmdbd slurm-client munge iproute2 mariadb-{server,client}-core)
  installed=$(dpkg-query -W -f '${Status}\n' "${packages[@]}" 2>&1 | grep -c 'ok installed' || true)
  if [ "$installed" != "${#packages[@]}" ]; then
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
export SLURM_CONF=$home/slurm.conf

give_up() {
  echo "The cluster did not start: '$*' failed." >&2
  tail "$home"/*.log >&2
  exit 1
}

wait_until() {
  for _ in $(seq 600); do
    if "$@" >"$home/waiting.log" 2>&1; then return; fi
    sleep 0.3
  done
  give_up "$@"
}

add() { sacctmgr --immediate add "$@" >/dev/null; }
nodes_are_idle() { [ "$(sinfo --noheader --partition cpu --format '%D %T')" = "2 idle" ]; }

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, SLURM resolves no address

umask 077
mkdir "$home"/{state,spool-node1,spool-node2}
for gpu in 0 1 2 3; do mknod "$home/gpu$gpu" c 1 3; done # stand-ins, which PyTorch cannot use
for file in slurm.conf slurmdbd.conf gres.conf; do
  sed "s|@HOME@|$home|" "$(dirname "$0")/$file" >"$home/$file"
done
head -c 128 /dev/urandom >"$home/munge.key"
umask 022

munged --force --key-file "$home/munge.key" --socket "$home/munge.sock" \
  --pid-file "$home/munge.pid" --log-file "$home/munge.log" --seed-file "$home/munge.seed" 2>/dev/null
database=(--no-defaults --user=root --datadir="$home/database" --innodb-log-file-size=16M)
mariadb-install-db "${database[@]}" --skip-name-resolve --skip-test-db >"$home/install.log" 2>&1 ||
  give_up mariadb-install-db
mariadbd "${database[@]}" --socket="$home/database.sock" --bind-address=127.0.0.1 \
  --skip-grant-tables --innodb-flush-log-at-trx-commit=0 >"$home/database.log" 2>&1 &
wait_until test -S "$home/database.sock"
slurmdbd
wait_until add cluster test
add qos long
add account lab,small
add user root account=lab qos=normal,long
add user root account=small MaxSubmitJobs=1 MaxWall=60
slurmctld -c
slurmd -N node1
slurmd -N node2
wait_until nodes_are_idle

"$@"
