#!/usr/bin/env bash
# The npm package. Packing builds it.
source "$(dirname "$0")/common.sh"

npm pack --loglevel warn --pack-destination "$out"
case $version in *-*) channel=next ;; *) channel=latest ;; esac
if $publish; then npm publish "$out/taintkeeper-$version.tgz" --tag "$channel"; fi
