#!/usr/bin/env bash
# The first process of the node's namespaces: enclose.sh ADDRESS COMMAND...
# It gives the node its own mounts and network, so that nothing that the kubelet does reaches the machine's.
set -euo pipefail
[[ $$ == 1 ]] || { echo "this must run in namespaces of its own" >&2; exit 2; }
address=$1
shift

mount --make-rprivate /
mount --make-rshared /
for dir in /run /var/log /var/lib; do
  mount -t tmpfs tmpfs "$dir"
done

# Mounted again, each hierarchy begins at the caller's own cgroup, under which the pods then nest.
hierarchies=$(findmnt --raw --noheadings --output TARGET,FSTYPE,FS-OPTIONS --submounts /sys/fs/cgroup)
umount --recursive --lazy /sys/fs/cgroup
while read -r target type options; do
  mkdir -p "$target"
  mount -t "$type" -o "$options" "$type" "$target"
done <<< "$hierarchies"

# The kubelet sets these for the whole machine unless it finds them so already.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp /run/setting.XXXXXX)
  echo "${setting#*=}" > "$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

hostname node
printf '127.0.0.1 localhost\n%s node\n' "$address" > /run/hosts
mount --bind /run/hosts /etc/hosts
printf 'nameserver %s\nsearch cluster.local\noptions ndots:3\n' "$address" > /run/resolver
resolver=$(readlink -m /etc/resolv.conf)
[[ $resolver != /run/* ]] || install -D /dev/null "$resolver"
mount --bind /run/resolver "$resolver"
ip link set lo up
ip link add eth0 type veth peer name eth1
ip address add "$address/24" dev eth0
ip link set eth0 up
ip link set eth1 up
ip route add default via "$address"
echo 1 > /proc/sys/net/ipv4/ip_forward

# Not by exec: the first process must stay a shell, which reaps what the pods leave behind.
"$@" || exit
