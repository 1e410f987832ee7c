#!/usr/bin/env bash
# Logs in everywhere that the release publishes to, so that a bad secret cannot leave half a release. It publishes nothing.
source "$(dirname "$0")/common.sh"

for name in REGISTRY REGISTRY_USERNAME REGISTRY_PASSWORD NODE_AUTH_TOKEN GH_TOKEN; do
  [ -n "${!name:-}" ] || fail "$name is not set."
done

for tool in buildah 'helm registry'; do
  $tool login --username "$REGISTRY_USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$REGISTRY_PASSWORD" ||
    fail "$tool cannot log in with REGISTRY_USERNAME and REGISTRY_PASSWORD."
done
npm whoami || fail "npm cannot log in with NODE_AUTH_TOKEN."
# This saves nothing, but needs the same right as creating the release.
gh api --silent 'repos/{owner}/{repo}/releases/generate-notes' -f "tag_name=v$version" ||
  fail "gh cannot create a release with GH_TOKEN."
