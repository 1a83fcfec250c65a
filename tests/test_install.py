import json
import subprocess
import sys

from tests.support.product import ROOT


def test_a_wheel_runs_outside_the_checkout(project, machine_env):
    def call(*command, env=None):
        done = subprocess.run([str(word) for word in command], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    uv = [sys.executable, "-m", "uv"]
    call(*uv, "build", "--wheel", "--out-dir", "dist", ROOT, env=machine_env)
    call(*uv, "venv", "--python", sys.executable, "fresh", env=machine_env)
    call(*uv, "pip", "install", "--python", "fresh", *(project / "dist").glob("*.whl"), env=machine_env)
    call(next((project / "fresh").glob("*/evalkit*")), "+benchmark=demo", "hydra.run.dir=demo")
    assert json.loads((project / "demo/report.json").read_bytes())["comparisons"][0]["verdict"] == "b_better"
