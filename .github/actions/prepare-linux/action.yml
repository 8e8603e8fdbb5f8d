name: Prepare Linux
description: Installs Rust, Node, MinGW and Wine, and allows user namespaces

runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      run: |
        rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt --target x86_64-pc-windows-gnu
        rustup default 1.100
    - uses: actions/setup-node@v4
      with:
        node-version: 26
    # Ubuntu's own Wine is older than 10.
    - name: Install MinGW and Wine
      shell: bash
      run: |
        sudo dpkg --add-architecture i386
        sudo mkdir -p /etc/apt/keyrings
        curl -fsSL https://dl.winehq.org/wine-builds/winehq.key | sudo gpg --dearmor -o /etc/apt/keyrings/winehq-archive.key
        sudo curl -fsSL -O --output-dir /etc/apt/sources.list.d https://dl.winehq.org/wine-builds/ubuntu/dists/noble/winehq-noble.sources
        sudo apt-get update
        sudo apt-get install -y gcc-mingw-w64-x86-64 winehq-stable xvfb
    - name: Allow user namespaces
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
