#!/bin/sh
# A node's first process, in the node's own namespaces and folder. Takes its name, and then the kubelet's command.
set -eu
echo "$1" >/proc/sys/kernel/hostname
shift
echo 1 >/proc/sys/net/ipv4/ip_forward

mount --bind lib /var/lib
mount --bind log /var/log
mount --bind boot-id /proc/sys/kernel/random/boot_id
for folder in /run/containerd /run/netns; do
  mkdir -p $folder
  mount -t tmpfs tmpfs $folder
done
# These have no namespace, and the kubelet sets them. It gets copies.
for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  copy=sysctl-$(basename $key)
  cat /proc/sys/$key >"$copy"
  mount --bind "$copy" /proc/sys/$key
done
mount --make-rshared /

containerd --config containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done
"$@" &
wait $!
