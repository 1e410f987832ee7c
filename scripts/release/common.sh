# Sourced by each step. A step builds into RELEASE_DIR, and sends nothing anywhere without --publish.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

fail() {
  echo "error: $*" >&2
  exit 1
}

case "$*" in
  '') publish=false ;;
  --publish) publish=true ;;
  *) fail "the only argument is --publish, not: $*" ;;
esac

version=$(node -p 'require("./package.json").version')
[ "${RELEASE_TAG:-v$version}" = "v$version" ] || fail "the tag is $RELEASE_TAG, but package.json has $version."
for field in version appVersion; do
  grep -qxF "$field: $version" deploy/chart/Chart.yaml || fail "Chart.yaml's $field is not $version, as in package.json."
done

mkdir -p "${RELEASE_DIR:=.cache/release}"
out=$(cd "$RELEASE_DIR" && pwd)
