"""maturin's build backend, which also puts the native command in the wheel.

maturin builds either a module or a command. So Cargo builds the command first, with the same profile
and target, and maturin finds it among the wheel's data.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

# Where maturin looks for the data of the module spirel._native.
DATA = Path("spirel._native.data")


def build_command(maturin_args: list[str]) -> Path:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    chosen, _ = parser.parse_known_args(maturin_args)
    cargo = ["cargo", "build", "--package=spirel", "--bin=spirel", f"--profile={chosen.profile}"]
    if chosen.target:
        cargo.append(f"--target={chosen.target}")
    build = subprocess.run([*cargo, "--message-format=json-render-diagnostics"], check=True, stdout=subprocess.PIPE)
    executables = (json.loads(line).get("executable") for line in build.stdout.splitlines())
    return Path(next(filter(None, executables)))


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    command = build_command(maturin.get_maturin_pep517_args(config_settings))
    try:
        (DATA / "scripts").mkdir(parents=True, exist_ok=True)
        shutil.copy(command, DATA / "scripts")
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        shutil.rmtree(DATA)
