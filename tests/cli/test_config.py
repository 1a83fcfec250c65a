import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evalkit
from evalkit.cli.commands import evalkit as program
from evalkit.config.compose import Composer
from evalkit.config.overrides import GROUPS
from evalkit.workflows.listing import _first_comment
from tests.support.product import questions, write


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [
        (["+benchmark=mmlongbnch"], "Did you mean 'mmlongbench'"),
        (["+benchmark=demo", "scenaro=single"], "Did you mean 'scenario'"),
        (["+benchmark=demo", "system.topk=3"], "Did you mean 'top_k'"),
        (["+benchmark=demo", "run.retry.atempts=3"], "Did you mean 'attempts'"),
        (["+benchmark=demo", "sytem.top_k=3"], "Did you mean 'system'"),
        (["+benchmark=demo", "limit=3"], "benchmark.limit"),
        (["+benchmark=demo", "model=mistral/large"], "model.name=mistral/large"),
        (["+benchmark=demo", "ingest=text,ocr"], "add -m"),
        (["+benchmark=demo", "benchmark.limit=0"], "greater than or equal to 1"),
        (["+benchmark=demo", "benchmark.where.source=pixel"], "Did you mean 'pixels'"),
        (["+benchmark=demo", "model=openai-compatible"], "model.name is required"),
        (["+benchmark=demo", "run.label=${oc.env:MY_TOKEN}"], "would copy MY_TOKEN"),
        (["+benchmark=mmlongbench", "model.extra_body.api_key=abc"], "would be saved with the run"),
        (["+benchmark=mmlongbench", "model.extra_body.n=3"], "plan and budget"),
        (["+benchmark=table"], "benchmark.path is required"),
        (["+benchmark=mmlongbench"], "needs OPENROUTER_API_KEY"),
        (["scenario=single"], "+benchmark=demo"),
        (["lst"], "Did you mean 'list'"),
    ],
)
def test_bad_config_names_its_fix_and_leaves_nothing(cli, project, overrides, fix):
    assert fix in cli(*overrides, status=2).err
    assert not list(project.rglob("*.*"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: " + b"[" * 3000, "64 levels"),
        (
            b"a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)).encode(),
            "50,000 values",
        ),
        ("a: café".encode("cp1252"), "Save it as UTF-8"),
        (b"#" * 2**21, "over 1 MB"),
    ],
    ids=range(4),
)
def test_yaml_past_the_limits_is_named(cli, content, message):
    path = write("conf/experiment/e.yaml", "")
    path.write_bytes(content)
    for arguments in (["+experiment=e"], ["run", path]):
        error = cli(*arguments, status=2).err
        assert message in error and "e.yaml" in error


def test_help_and_list(cli):
    assert "evalkit +benchmark=demo" in cli(status=0).out == cli("--help").out
    assert "No language model" in cli("list", "model", status=0).out


@pytest.mark.parametrize("verb", [name for name in program.commands if name.islower()])
def test_each_verb_has_its_own_help_with_an_example(cli, verb):
    page = cli(verb, "--help", status=0).out
    assert page.startswith(f"Usage: evalkit {verb} ") and f"    evalkit {verb} " in page
    assert page == cli("help", verb, status=0).out == cli(verb, "-h", status=0).out
    assert f"\n  {verb} " in cli("--help").out


def test_wrong_usage_shows_the_commands_own(run, cli):
    folder = run(*questions(2), "model=extractive").folder
    assert "Usage: evalkit resume " in cli("resume", "--bogus", folder, status=2).err
    assert "Usage: evalkit [OPTIONS] [OVERRIDES]" in cli("+benchmark=demo", "--bogus", status=2).err
    assert "cannot be swept" in cli("resume", folder, "-m", "run.label=a,b", status=2).err


def test_a_flag_may_be_shortened(run, cli):
    folder = run(*questions(2), "model=extractive").folder
    cli("compare", folder, folder, "--mark", "gate.md", "--j=gate.xml", status=0)
    assert Path("gate.md").exists() and Path("gate.xml").exists()


def test_the_python_api_loads_no_command_line():
    script = (
        "import sys, evalkit; evalkit.run(sys.argv[1:]); "
        "sys.exit(str([name for name in sys.modules if name.startswith('evalkit.cli')]))"
    )
    command = [sys.executable, "-c", script, "-m", *questions(2), "model=extractive", "run.label=a,b"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "2 runs" in done.stdout and done.stderr.endswith("\n[]\n")


def test_every_shipped_option_has_a_line():
    options = [path for group in GROUPS for path in Composer(Path.cwd()).options(group).values()]
    assert len(options) > 20
    assert [path for path in options if len(_first_comment(path)) < 15] == []


def test_precedence(cli):
    def resolved(*overrides):
        return cli(*overrides, "--cfg", status=0).out

    assert "name: extractive" in resolved("benchmark=demo")  # the benchmark beats its scenario
    assert "name: openai/gpt-5.4-mini" in resolved("+benchmark=mmlongbench", "scenario=symmetric-cheap")
    assert "name: ocr" in resolved("+benchmark=mmlongbench", "ingest=ocr")
    assert "name: openai/gpt-5\n" in resolved("+benchmark=demo", "native_model=openai/gpt-5")
    assert "name: openai/gpt-5\n" in resolved("+benchmark=demo", "model@vision_model=openai/gpt-5")


def test_project_conf_label_and_report_copies(cli, demo, monkeypatch):
    write("conf/system/narrow.yaml", "# One chunk.\ndefaults: [embedded]\ntop_k: 1\n")
    write("conf/config.yaml", "unrelated: true\n")
    monkeypatch.setenv("EVAL_REPORTS_DIR", "copies")
    assert "top 1 chunks" in cli(*demo, "system=narrow", "run.label=thử nghiệm/1, ok", status=0).out
    (folder,) = Path("outputs/custom/demo").iterdir()
    assert "thử-nghiệm-1-ok" in folder.name
    assert json.loads(next(Path("copies").rglob("report.json")).read_bytes())["label"] == "thử nghiệm/1, ok"


def test_env_file_is_read(run, router):
    write(".env", f"OPENROUTER_API_KEY={os.environ.pop('OPENROUTER_API_KEY')}\n")
    assert run(*questions(2)).value() == 1


def test_record_replays_anywhere_and_a_group_replaces_its_section(run, router, project, monkeypatch):
    first = run(
        *questions(3),
        f"benchmark.path={project / 'questions.jsonl'}",
        "model.temperature=0.7",
        "run.label='\\${x}'",
    )
    record = (first.folder / "experiment.yaml").read_text(encoding="utf-8")
    assert str(project) not in record
    shutil.copy(first.folder / "experiment.yaml", "kept.yaml")
    again = run("run", "kept.yaml")
    assert (again.folder / "experiment.yaml").read_text(encoding="utf-8") == record
    assert again.report["label"] == "${x}"
    run("run", "kept.yaml", "model=openai/gpt-5")
    assert router.chats[-1]["model"] == "openai/gpt-5"
    assert "temperature" not in router.chats[-1]
    (project / "elsewhere").mkdir()
    monkeypatch.chdir(project / "elsewhere")
    assert run("run", project / first.folder / "experiment.yaml").value() == 1


def test_sweep_extracts_each_document_once_per_ingest(run):
    swept = run("-m", "+benchmark=demo", "ingest=text,ocr", "scenario=single,symmetric-cheap")
    states = [json.loads((swept.folder / str(n) / "state.json").read_bytes()) for n in range(4)]
    assert sum(state["stages"]["ingest"].get("documents_extracted", 0) for state in states) == 2 * 4
    assert sum(state["stages"]["ingest"].get("pictures_recognised", 0) for state in states) == 4
    assert ["defeats" in " ".join(state["notes"]) for state in states] == [False, True, False, False]


def test_a_suite_alone_sweeps_its_benchmarks(run, demo):
    assert (run("suite=custom").folder / "0" / "report.json").exists()


def test_python_interface(demo):
    result = evalkit.run([*demo, "benchmark.limit=5"])
    assert result.scores.shape[0] == 10
    assert evalkit.load(result.directory).report == result.report
    with pytest.raises(evalkit.ConfigError):
        evalkit.run(["+benchmark=nothing"])


def test_models_lists_prices(cli, router):
    out = cli("models", "--grep", "SONNET", status=0).out
    assert out.splitlines()[1].split() == [
        "anthropic/claude-sonnet-4.5",
        "text,",
        "image,",
        "file",
        "1,000,000",
        "3",
        "15",
    ]
