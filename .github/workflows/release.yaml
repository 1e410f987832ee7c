name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  release:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
    env:
      RELEASE_TAG: ${{ github.ref_name }}
      REGISTRY: ${{ vars.REGISTRY }}
      PROJECT_URL: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          registry-url: ${{ vars.NPM_REGISTRY }}
      - uses: azure/setup-helm@v4
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq buildah qemu-user-static
      - run: npm ci
      - name: Build everything before anything is published
        run: for step in image chart npm krew; do "scripts/release/$step.sh"; done
      # After the build, so that no dependency's install script can read the stored logins.
      - name: Log in everywhere before anything is published
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
          GH_TOKEN: ${{ github.token }}
        run: scripts/release/credentials.sh
      - run: scripts/release/image.sh --publish
      - run: scripts/release/chart.sh --publish
      - run: scripts/release/npm.sh --publish
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
      - run: scripts/release/krew.sh --publish
        env:
          GH_TOKEN: ${{ github.token }}
