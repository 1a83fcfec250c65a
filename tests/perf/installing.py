"""The evalkit that is measured: installed as users install it, or the working tree."""

import os
import subprocess
import sys
from typing import NamedTuple

from uv import find_uv_bin

from tests.support.product import COMMAND, ROOT


class Program(NamedTuple):
    command: list
    python: object  # its interpreter, which runs the floor too
    description: str


def _git(*arguments):
    return subprocess.run(
        ["git", *arguments], cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout.strip()


def installed_from_git(venv):
    """Install the checkout's last commit into a new environment, with its bytecode compiled as pip does."""
    os.environ.pop("PYTHONPATH", None)  # it could put the checkout ahead of the installed package
    commit, python, uv = _git("rev-parse", "HEAD"), venv / "bin/python", find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, venv], check=True)
    package = f"evalkit @ git+{ROOT.resolve().as_uri()}@{commit}"
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, package], check=True
    )
    left_out = ", without the uncommitted changes" if _git("status", "--porcelain", "evalkit", "conf") else ""
    return Program([venv / "bin/evalkit"], python, f"commit {commit[:7]}, installed from a git URL{left_out}")


def working_tree():
    os.environ["PYTHONPATH"] = str(ROOT)
    return Program(COMMAND, sys.executable, "the working tree")
