# Runs the make targets that a contributor runs. This executes a pull request's code, so it may only
# read: comment.yml posts the results.
name: check

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    container: debian:12 # whose clang-format defines the style
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-install, docs, bench]
    steps:
      - name: Install what the checkout and make need
        run: apt-get update && apt-get install --yes git make curl bzip2 ca-certificates ccache
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
        if: matrix.target == 'lint' || matrix.target == 'bench'
        with:
          init-shell: none
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
        # A shared runner's timings are news, not a verdict.
        continue-on-error: ${{ matrix.target == 'bench' }}
      - uses: actions/upload-artifact@v7
        if: matrix.target == 'docs' || matrix.target == 'bench'
        with:
          name: ${{ matrix.target }}
          path: ${{ matrix.target == 'docs' && 'build/docs' || 'build/bench.md' }}
          if-no-files-found: error
          retention-days: 14

  # The runner has no GPU. The back end is compiled for one, and its sources run on the emulation.
  cuda:
    name: make test-cuda-host test-cuda-budgets
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    env:
      CMAKE_FLAGS: -DMOONFLOW_CUDA=ON -DMOONFLOW_ISAS= -DMOONFLOW_LTO=OFF
      CUDAARCHS: 90-real
    steps:
      - name: Install what the checkout and make need
        run: apt-get update && apt-get install --yes git make curl bzip2 ca-certificates
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      # The package cuda-nvcc would bring conda's own GCC, which does not see Debian's libraries.
      - name: Install CUDA, cuDNN and NCCL
        run: |
          tools/install-conda cuda cuda-version=13.0 cuda-nvcc-impl cuda-cudart-dev libcublas-dev \
            cuda-driver-dev libcudnn-dev=9 nccl
          prefix=$PWD/.toolchain/cuda
          echo "$prefix/bin" >>"$GITHUB_PATH"
          printf '%s\n' "CUDNN_ROOT=$prefix" "NCCL_ROOT=$prefix" >>"$GITHUB_ENV"
      - run: make test-cuda-host
      - run: make test-cuda-budgets
