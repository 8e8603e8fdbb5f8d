name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare-linux
      - run: bash .ci/run

  limits:
    runs-on: ubuntu-24.04
    container: rust:1.100-bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test-limits

  kernel:
    runs-on: ubuntu-24.04
    container: rust:1.100-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: >-
          scripts/install-packages bubblewrap iproute2 less npm procps python3-pip python3-venv
          socat strace tmux vim xauth xterm xvfb
      - run: scripts/test-kernel

  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Install Rust
        run: |
          rustup toolchain install 1.100 --profile minimal --component clippy --target i686-pc-windows-msvc
          rustup default 1.100
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - name: Build the helper for 32-bit Java
        run: cargo build --locked --target i686-pc-windows-msvc
      - name: Test with fakes of Sandboxie and wsb.exe
        run: cargo test --workspace --locked --no-fail-fast
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Install Sandboxie
        run: winget install --exact --id Sandboxie.Plus --silent --accept-package-agreements --accept-source-agreements
      - name: Turn on Sandboxie's firewall
        run: |
          $sandboxie = "$env:ProgramFiles\Sandboxie-Plus"
          & "$sandboxie\SbieIni.exe" set GlobalSettings NetworkEnableWFP y
          & "$sandboxie\KmdUtil.exe" stop SbieSvc
          & "$sandboxie\KmdUtil.exe" stop SbieDrv
          Start-Service SbieSvc
      # Windows Server has no Windows Sandbox, so the desktop here is the runner's own.
      - name: Test with Sandboxie, UI Automation, touch, activation and Java
        run: scripts\test-windows-live.cmd
        shell: cmd

  release:
    if: github.ref_type == 'tag'
    needs: [linux, limits, kernel, windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare-linux
      - run: rustup target add i686-pc-windows-gnu
      - run: >-
          scripts/install-packages gcc-mingw-w64-i686 osslsigncode
          at-spi2-core dbus-daemon fonts-dejavu-core gtk-3-examples man-db tmux
      - name: Build the packages
        env:
          CERTIFICATE: ${{ secrets.BELLJAR_CERTIFICATE }}
          BELLJAR_CERTIFICATE_PASSWORD: ${{ secrets.BELLJAR_CERTIFICATE_PASSWORD }}
          BELLJAR_TIMESTAMP_URL: ${{ vars.BELLJAR_TIMESTAMP_URL }}
        run: |
          if [[ -n $CERTIFICATE ]]; then
            export BELLJAR_CERTIFICATE=$RUNNER_TEMP/certificate.p12
            trap 'rm "$BELLJAR_CERTIFICATE"' EXIT
            base64 --decode <<<"$CERTIFICATE" >"$BELLJAR_CERTIFICATE"
          fi
          env -u CERTIFICATE scripts/package
          test -e "target/packages/belljar-${GITHUB_REF_NAME#v}.tgz"
      - run: scripts/check-packages
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/packages/*
