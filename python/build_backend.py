"""maturin, with the `wavesmith` command added: it builds a library or a program, but not both."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin

SCRIPTS = Path("target/wheel.data/scripts")


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    arguments = maturin.get_maturin_pep517_args(config_settings)
    profile = next((word for word in arguments if word.startswith("--profile=")), "--release")
    # Naming both packages gives their dependencies the same features, so they are built once.
    build = ["cargo", "build", profile, "--package=wavesmith", "--package=wavesmith-python"]
    build += ["--bin=wavesmith", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(build, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    for message in map(json.loads, messages):
        if message.get("executable"):
            shutil.copy(message["executable"], SCRIPTS)
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
