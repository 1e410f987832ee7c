#!/usr/bin/env bash
# The kubectl plugin's archive and krew manifest, from the package that npm.sh built.
source "$(dirname "$0")/common.sh"
: "${PROJECT_URL:?must be the address of the repository on GitHub}"
package="$out/taintkeeper-$version.tgz"
archive="kubectl-taintkeeper-$version.tar.gz"
[ -f "$package" ] || fail "$package is missing. Run scripts/release/npm.sh first."

rm -rf "$out/plugin"
mkdir -p "$out/plugin" "$out/krew"
tar -xzf "$package" -C "$out/plugin" --strip-components=1 package/dist package/LICENSE
chmod +x "$out/plugin/dist/taintkeeper.js"
tar -czf "$out/krew/$archive" -C "$out/plugin" dist LICENSE

cat >"$out/krew/taintkeeper.yaml" <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: taintkeeper
spec:
  version: v$version
  homepage: $PROJECT_URL
  shortDescription: Plan and explain node startup taints
  description: Proposes and rehearses startup gates, and says why a node is tainted or a pod is Pending.
  caveats: It needs Node.js $(node -p 'require("./package.json").engines.node') on the PATH.
  platforms:
    - selector:
        matchExpressions:
          - {key: os, operator: In, values: [darwin, linux]}
      uri: $PROJECT_URL/releases/download/v$version/$archive
      sha256: "$(sha256sum "$out/krew/$archive" | cut -d' ' -f1)"
      bin: dist/taintkeeper.js
MANIFEST
if $publish; then
  gh release create "v$version" --verify-tag --generate-notes "$out/krew/$archive" "$out/krew/taintkeeper.yaml"
fi
