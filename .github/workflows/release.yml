name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # No cache: every program in a release is built here, with the newest patch of Go.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      # runc for arm64 links against that architecture's libseccomp, which Ubuntu keeps on a server of its own.
      - run: |
          sudo sed -i '/^Types:/a Architectures: amd64' /etc/apt/sources.list.d/ubuntu.sources
          echo 'deb [arch=arm64] http://ports.ubuntu.com/ubuntu-ports noble main
          deb [arch=arm64] http://ports.ubuntu.com/ubuntu-ports noble-updates main' | sudo tee /etc/apt/sources.list.d/arm64.list
      - run: make package VERSION="${GITHUB_REF_NAME#v}"
      - name: Try the package
        run: |
          sudo apt-get update
          sudo apt-get install --yes ./dist/wetdock_*_linux_amd64.deb
          sudo wetdock up
          wetdock kubectl get nodes
          sudo wetdock down --purge --yes
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes \
            --prerelease=${{ contains(github.ref_name, '-') }}
