#!/usr/bin/env bash
# The chart as an OCI artifact, with the release's image as its default.
source "$(dirname "$0")/common.sh"
image="${REGISTRY:?must be the host and path to publish under}/taintkeeper"

rm -rf "$out/chart"
cp -RL deploy/chart "$out/chart"
sed -e '/^# No image is published/d' -e "s|^  repository: taintkeeper\$|  repository: $image|" \
  deploy/chart/values.yaml >"$out/chart/values.yaml"
helm package "$out/chart" --destination "$out/charts"
if $publish; then helm push "$out/charts/taintkeeper-$version.tgz" "oci://$REGISTRY/charts"; fi
