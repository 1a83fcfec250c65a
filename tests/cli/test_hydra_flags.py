"""Hydra's command-line flags, and tab completion."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import evalkit
from tests.support.product import needs, questions, write

DEMO = "+benchmark=demo"


@pytest.fixture
def shown(cli):
    return lambda *arguments: yaml.safe_load(cli(*arguments, status=0).out)


def test_cfg_shows_what_hydra_composed(shown, cli, project):
    job = shown(DEMO, "run.label=${benchmark.name}", "--cfg", "job")
    assert job["run"] == {"label": "${benchmark.name}"} and "hydra" not in job
    assert shown("-c", "job", "--resolve", DEMO, "run.label=${benchmark.name}")["run"] == {"label": "demo"}
    assert "benchmark" not in shown("--cfg=job", "--resolve")  # it is not validated
    assert list(shown("--cfg", "hydra")) == ["hydra"]
    assert {"hydra", "model"} <= shown("--cfg", "all").keys()
    assert shown(DEMO, "--cfg", "all", "--resolve")["hydra"]["run"]["dir"].startswith("outputs/custom/demo/")
    assert shown("run.label=${hydra:job.name}", "--cfg", "job", "--resolve")["run"]["label"] == "evalkit"
    assert not list(project.iterdir())


def test_package_picks_a_part(shown, cli):
    printed = cli(DEMO, "--cfg", "job", "-p", "model", status=0).out
    assert printed == "# @package model\n_target_: evalkit.models.Extractive\n"
    assert cli(DEMO, "--cfg", "job", "--package", "benchmark.top_k").out == "3\n"
    assert shown(DEMO, "--cfg", "hydra", "-p", "hydra.run.dir", "--resolve").startswith(
        "outputs/custom/demo/"
    )
    assert shown("--cfg", "job", "-p", "_global_") == shown("--cfg", "job")
    assert shown(DEMO, "--cfg", "-p", "run")["concurrency"] == 8


def test_a_bare_cfg_prints_the_record_wherever_it_stands(cli):
    record = cli(DEMO, "--cfg", status=0).out
    assert record.startswith("format: 1\n")
    assert cli("--cfg", DEMO).out == cli("--c", DEMO).out == record
    assert cli("-m", DEMO, "--cfg", "system.top_k=1,2").out.count("format: 1\n") == 2


def test_the_flags_apply_to_a_record(run, shown, cli):
    folder = run(*questions(2), "model=extractive", "--run", folder="first").folder
    assert shown("run", folder, "--cfg", "job", "-p", "benchmark")["path"] == ["questions.jsonl"]
    assert shown("run", "--cfg", folder)["model"]["_target_"].endswith("Extractive")


@pytest.mark.parametrize(
    ("topic", "has", "lacks"),
    [
        ([], "Installed Hydra Plugins", "Traceback"),
        (["config"], "_target_: evalkit.benchmarks.Demo", "Installed Hydra Plugins"),
        (["defaults"], "| benchmark/demo ", "Defaults Tree"),
        (["defaults-tree"], "model@judge_model: anthropic/", "Defaults List"),
        (["plugins"], "BasicSweeper", "Defaults"),
        (["searchpath"], "pkg://hydra.conf", "Defaults"),
    ],
)
def test_info(cli, topic, has, lacks):
    before = logging.getLogger().handlers[:], logging.getLogger().level
    printed = cli("--info", *topic, DEMO, status=0).out
    assert has in printed and lacks not in printed
    assert (logging.getLogger().handlers, logging.getLogger().level) == before


def test_hydra_help(cli):
    printed = cli("--hydra-help", status=0).out
    assert "--config-dir,-cd" in printed and "hydra/launcher: basic, joblib" in printed


@pytest.mark.parametrize(
    "flags",
    [
        ["--cfg", "job"],
        ["--cfg", "all", "--resolve"],
        ["--cfg", "hydra"],
        ["--cfg", "job", "--resolve", "-p", "system.headers.X-Short"],
        ["--cfg", "job", "-p", "system.headers.Authorization"],
        ["--info"],
    ],
    ids=" ".join,
)
def test_no_secret_is_printed(cli, monkeypatch, flags):
    write(".env", "SERVICE_TOKEN=fromfile-7Hq2\n")
    monkeypatch.setenv("PIN_KEY", "s3cr")
    write(
        "conf/system/bot.yaml",
        "defaults: [http]\nurl: https://me:pass-4Kd1@bot.test/chat?api_key=query-8Zx3\nheaders:\n"
        "  Authorization: Bearer written-5Tm9\n  X-Own: ${oc.env:SERVICE_TOKEN}\n  X-Short: ${oc.env:PIN_KEY}\n"
        "  X-Api-Key: '{{ env.SERVICE_TOKEN }}'\n",
    )
    typed = ["model.api_key=typed-2Wb6", "model.extra_body.password=904217", "model.api_key_env=MY_KEY"]
    ran = cli(DEMO, "system=bot", *typed, *flags, status=0)
    secrets = ["fromfile-7Hq2", "s3cr", "pass-4Kd1", "query-8Zx3", "written-5Tm9", "typed-2Wb6", "904217"]
    assert [secret for secret in secrets if secret in ran.out + ran.err] == []
    assert "[redacted]" in ran.out
    if flags == ["--cfg", "job"]:  # what only names a secret is kept
        for name in (
            "api_key_env: MY_KEY",
            "${oc.env:PIN_KEY}",
            "{{ env.SERVICE_TOKEN }}",
            "key: ingest.name",
        ):
            assert name in ran.out


def test_a_bare_cfg_prints_no_secret(cli):
    printed = cli("+benchmark=mmlongbench", "model.extra_body.signature=abcd1234efgh", "--cfg", status=0).out
    assert "abcd1234efgh" not in printed and "signature: '[redacted]'" in printed


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["--cfg", "jobs"], "'job', 'hydra', 'all'"),
        (["--info", "default"], "'defaults'"),
        ([DEMO, "--resolve"], "Add --cfg job"),
        ([DEMO, "-p", "model"], "Add --cfg job"),
        (["--cfg", "job", "-p", "modle"], "Did you mean 'model'"),
        (["--cfg", "job", "--info"], "only one of"),
        ([DEMO, "--run", "-m"], "Drop one"),
        (["-m", DEMO, "ingest=text,ocr", "--cfg", "job"], "A bare --cfg"),
        (["--cfg", "hydra", "--resolve"], "+benchmark=demo"),
        ([DEMO, "-cd", "nowhere"], "is not a folder"),
        (["-cn", "confg"], "Did you mean 'config'"),
        (["-sc"], "install=bash"),
        (["-sc", "install=tcsh"], "bash, fish, zsh"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_misused_flag_names_its_fix(cli, arguments, fix):
    error = cli(*arguments, status=2).err
    assert fix in error and "Traceback" not in error


def test_config_dir_and_config_path(shown, cli, run):
    write("conf/system/own.yaml", "defaults: [embedded]\ntop_k: 1\n")
    write("team configs/system/shared.yaml", "defaults: [embedded]\ntop_k: 2\n")
    for name, top_k in (("own", 1), ("shared", 2)):
        assert shown("-cd", "team configs", DEMO, f"system={name}", "--cfg")["system"]["top_k"] == top_k
    assert shown("--config-path=team configs", DEMO, "system=shared", "--cfg")["system"]["top_k"] == 2
    assert "no system 'own'" in cli("-cp", "team configs", DEMO, "system=own", status=2).err

    write("team configs/model/free.yaml", "defaults: [extractive]\n")
    arguments = [*questions(2), "model=free"]
    cli("-cd", "team configs", "plan", *arguments, status=0, brief=True)
    assert evalkit.run(["-cd", "team configs", *arguments]).report["complete"]
    cli("resume", run(*arguments, "--config-dir", "team configs").folder, status=0)


@pytest.mark.parametrize(
    "defaults",
    [
        "[{benchmark: demo}, {judge_model: openai/gpt-5}, {ingest: text}, _self_]",
        "[config, {override benchmark: demo}, {override /judge_model: openai/gpt-5}, {override ingest: text}]",
        "[{ingest: text}, base, _self_]",
    ],
)
def test_config_name_is_laid_over_the_shipped_config(shown, defaults):
    write("evals/base.yaml", "defaults: [{benchmark: demo}, {model@judge_model: openai/gpt-5}]\n")
    write("evals/mine.yaml", f"defaults: {defaults}\nsystem: {{top_k: 4}}\nrun: {{label: mine}}\n")
    record = shown("-cd", "evals", "-cn", "mine", "--cfg")
    chosen = [record[section]["name"] for section in ("benchmark", "judge_model", "ingest")]
    assert (chosen, record["system"]["top_k"]) == (["demo", "openai/gpt-5", "text"], 4)

    write(
        "conf/experiment/e.yaml",
        "# @package _global_\ndefaults: [{override /ingest: ocr}]\nsystem: {top_k: 5}\n",
    )
    record = shown("-cd", "evals", "--config-name", "mine.yaml", "+experiment=e", "run.label=typed", "--cfg")
    assert (record["ingest"]["name"], record["system"]["top_k"], record["run"]["label"]) == (
        "ocr",
        5,
        "typed",
    )


def test_config_name_takes_a_copy_of_the_shipped_config_and_a_search_path(shown, project):
    shipped = (Path(evalkit.__file__).parent.parent / "conf/config.yaml").read_text(encoding="utf-8")
    write("conf/config.yaml", shipped.replace('label: ""', "label: copy"))
    record = shown("-cn", "config", DEMO, "--cfg")
    assert record["run"]["label"] == "copy" and record["model"]["_target_"].endswith("Extractive")

    write("far/system/away.yaml", "defaults: [embedded]\ntop_k: 7\n")
    write("conf/mine.yaml", f"hydra: {{searchpath: ['file://{project.as_posix()}/far']}}\n")
    assert shown("-cn", "mine", DEMO, "system=away", "--cfg")["system"]["top_k"] == 7


def test_config_name_replays_a_saved_config(run, cli):
    write(
        "documents/a.html", "<p>The answer to Question 1 is B.</p>"
    )  # a format that the first release lacked
    arguments = [*questions(2), "model=extractive", "benchmark.documents=documents", "scenario=single"]
    first = run(*arguments)
    write("conf/saved.yaml", cli(*arguments, "--cfg", "job").out)
    for flags in (["-cd", first.folder, "-cn", "experiment"], ["-cn", "saved"]):
        again = run(*flags)
        assert again.scores.equals(first.scores)  # with no arm of the default scenario merged in


def test_hydra_may_change_the_working_directory(run):
    assert run(*questions(2), "model=extractive", "hydra.job.chdir=true").report["complete"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("evalkit res", ["rescore", "resume"]),
        ("evalkit +bench", ["+benchmark="]),
        ("evalkit +benchmark=de", ["+benchmark=demo"]),
        ("evalkit plan judge_model=openai/gpt-5.", ["judge_model=openai/gpt-5.4-mini"]),
        ("evalkit -m ingest=text,o", ["ingest=text,ocr"]),
        ("evalkit +benchmark=demo benchmark.lim", ["benchmark.limit="]),
        ("evalkit system=http system.ur", ["system.url="]),
        ("evalkit system.ur", []),
        ("evalkit run.retr", ["run.retry."]),
        ("evalkit run.retry.att", ["run.retry.attempts="]),
        ("evalkit hydra/launcher=j", ["hydra/launcher=joblib"]),
        ("evalkit -cd more system=ow", ["system=own"]),
        ("evalkit benchmark.path=more/s", ["benchmark.path=more/system/"]),
        ("evalkit benchmark.path=q", ["benchmark.path=q.csv"]),
        ("evalkit --cfg j", ["job"]),
        ("evalkit tune --pl", ["--plan"]),
        ("evalkit resume out", []),
        ("evalkit model=missing sys", []),
        ("evalkit 'open", []),
    ],
)
def test_completion(cli, monkeypatch, line, expected):
    for path in ("more/system/own.yaml", "q.csv", "q$(date).csv"):
        write(path, "")
    monkeypatch.setenv("COMP_LINE", line)
    assert cli("-sc", "query=bash", status=0, brief=True).out.split() == expected


def test_completion_in_bash(monkeypatch):
    needs(shutil.which("bash"), "bash is not on PATH")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    script = """eval "$(evalkit -sc install=bash)"; complete -p evalkit
        COMP_LINE='evalkit scenario=sin' COMP_CWORD=1; hydra_bash_completion; echo "${COMPREPLY[@]}" """
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
    assert printed.endswith("-F hydra_bash_completion evalkit\nscenario=single\n")
