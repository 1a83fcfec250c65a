import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.product import ROOT, needs

UV = [sys.executable, "-m", "uv"]


def call(*command, status=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("way", ["wheel", "uv tool from git"])
def test_an_installed_copy_works_from_an_empty_folder(project, machine_env, way):
    if way == "wheel":
        call(*UV, "build", "--wheel", "--out-dir", "dist", ROOT, env=machine_env)
        call(*UV, "venv", "--python", sys.executable, "fresh", env=machine_env)
        call(*UV, "pip", "install", "--python", "fresh", *(project / "dist").glob("*.whl"), env=machine_env)
    else:
        needs((ROOT / ".git").exists(), "this is not a git checkout")
        places = {"UV_TOOL_DIR": str(project / "tools"), "UV_TOOL_BIN_DIR": str(project / "fresh/bin")}
        call(
            *UV,
            "tool",
            "install",
            "--python",
            sys.executable,
            f"git+{ROOT.as_uri()}",
            env=machine_env | places,
        )
    program = next((project / "fresh").glob("*/evalkit*"))
    (project / "empty").mkdir()
    os.chdir("empty")
    call(program, "+benchmark=demo", "hydra.run.dir=demo")
    assert (
        json.loads((project / "empty/demo/report.json").read_bytes())["comparisons"][0]["verdict"]
        == "b_better"
    )
    call(program, "init")
    assert "2 runs" in call(program, "-m", "+experiment=my-eval", "system.top_k=1,2").stdout
    if way == "wheel":
        for extra, override in {"local": "system.retriever=dense", "joblib": "hydra/launcher=joblib"}.items():
            assert f'".[{extra}]"' in call(program, "-m", "+benchmark=demo", override, status=2).stderr


def test_declared_dependencies_are_the_imported_ones():
    def canonical(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    nodes = [
        node for path in (ROOT / "evalkit").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    owners = packages_distributions()
    imported = {canonical(name) for module in modules for name in owners.get(module.partition(".")[0], ())}
    declared = set(
        map(
            canonical,
            tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"],
        )
    )
    assert declared - imported == {"onnxruntime"}  # rapidocr runs on it, and leaves installing it to us
    assert imported - declared <= {
        "botocore",  # the aws extra
        "evalkit",
        "mlflow-skinny",  # the mlflow extra
        "pydantic-core",
        "pymupdf-layout",
        "sentence-transformers",  # the local extra, as is the next
        "tokenizers",
    }
