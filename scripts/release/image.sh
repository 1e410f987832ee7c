#!/usr/bin/env bash
# One image for amd64 and arm64. The other architecture's build stage needs QEMU.
source "$(dirname "$0")/common.sh"
image="${REGISTRY:?must be the host and path to publish under}/taintkeeper:$version"

# A list from an earlier run would keep its images.
buildah manifest rm "$image" >/dev/null 2>&1 || true
buildah build --platform linux/amd64,linux/arm64 --manifest "$image" ${BASE_IMAGE:+"--build-arg=BASE_IMAGE=$BASE_IMAGE"} .
if $publish; then buildah manifest push --all "$image" "docker://$image"; fi
