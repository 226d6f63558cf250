#!/usr/bin/env bash
# Builds the wheel, installs it in a new environment, and runs ruff, mypy and the tests there.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv --clear target/venv
export PATH="$PWD/target/venv/bin:$PATH"
pip install -q --no-compile --config-settings=build-args=--profile=dev . \
    ruff mypy pytest tinygrad==0.14.0 triton==3.7.1

ruff check
ruff format --check
mypy
wavesmith run examples/matmul.ll examples/matmul.json --mcpu=gfx1100
# tinygrad's CPU back end, which the models are compared with, compiles with clang.
CC="$(command -v clang clang-22 | head -n 1)" pytest -q python/tests
