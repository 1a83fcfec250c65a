"""Each form of Hydra's override grammar and of its defaults list."""

import pytest
import yaml

from evalkit.settings import flatten
from tests.support.product import questions, write

DEMO = ["+benchmark=demo", "model=anthropic/claude-sonnet-4.5"]


@pytest.fixture
def values(cli):
    """A key's value in each job, or "absent"."""

    def of(key, *arguments):
        records = yaml.safe_load_all(cli(*arguments, "--cfg", status=0).out)
        return [dict(flatten(record)).get(key, "absent") for record in records]

    return of


def experiment(defaults, body=""):
    write("conf/experiment/e.yaml", f"# @package _global_\ndefaults: {defaults}\n{body}\n")
    return ["+benchmark=demo", "+experiment=e"]


@pytest.mark.parametrize(
    ("overrides", "key", "expected"),
    [
        (["+system.top_k=4"], "system.top_k", 4),
        (["++system.top_k=4"], "system.top_k", 4),
        (["++ingest=text"], "ingest.name", "text"),
        (["model.temperature=null"], "model.temperature", None),
        (["model.temperature=5e-1"], "model.temperature", 0.5),
        (["system.top_k=int(4.0)"], "system.top_k", 4),
        (["run.label=str(12)"], "run.label", "12"),
        (["run.reuse=bool(0)"], "run.reuse", False),
        (["run.label='a,b'"], "run.label", "a,b"),
        (["run.label=a\\,b"], "run.label", "a,b"),
        (["run.label="], "run.label", ""),
        (["run.label=${system.top_k}-${oc.env:UNSET,x}", "system.top_k=2"], "run.label", "2-x"),
        (["benchmark.scorers.pages.k=[2,5]"], "benchmark.scorers.pages.k", [2, 5]),
        (["benchmark.scorers.pages.k=sort([5,2])"], "benchmark.scorers.pages.k", [2, 5]),
        (["benchmark.scorers.pages.k.0=2"], "benchmark.scorers.pages.k", [2, 3]),
        (["model.extra_body={a:{b:1}}"], "model.extra_body.a.b", 1),
        (["model={temperature:0.3}"], "model.temperature", 0.3),
        (["run={concurrency:2}"], "run.concurrency", 2),
        (["judge=[correctness,rubric]"], "judge.rubric.scale", 2),
        (["judge=rubric", "judge=null"], "judge.rubric.scale", "absent"),
        (["~model.temperature"], "model.temperature", 0),
        (["model.temperature=0.7", "~model.temperature"], "model.temperature", 0),
        (["model.temperature=0.7", "~model.temperature=0.7"], "model.temperature", 0),
        (["~native_model.temperature"], "native_model.temperature", 0),  # its file says null
        (["~benchmark.scorers.sources"], "benchmark.scorers.sources._target_", "absent"),
        (["~benchmark.scorers.pages.k", "benchmark.scorers.pages.k=[1]"], "benchmark.scorers.pages.k", [1]),
        (["~native_model"], "native_model.name", "absent"),
        (["~model@native_model"], "native_model.name", "absent"),
        (["~gate"], "gate.tolerance", None),
        (["model@second=openai/gpt-5", "scenario.arms.rag.model=second"], "second.name", "openai/gpt-5"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_one_job(values, overrides, key, expected):
    assert values(key, *DEMO, *overrides) == [expected]


@pytest.mark.parametrize(
    ("override", "key", "expected"),
    [
        ("system.top_k=choice(3, 1)", "system.top_k", [3, 1]),
        ("system.top_k=range(1,6,2)", "system.top_k", [1, 3, 5]),
        ("model.temperature=range(0,1,0.5)", "model.temperature", [0, 0.5]),
        ("system.top_k=sort(1,3,reverse=true)", "system.top_k", [3, 1]),
        ("system.top_k=int(choice(1.0,2.0))", "system.top_k", [1, 2]),
        ("system.top_k=tag(log,choice(1,2))", "system.top_k", [1, 2]),
        ("benchmark.scorers.pages.k=[1],[1,2]", "benchmark.scorers.pages.k", [[1], [1, 2]]),
        ("judge=null,rubric", "judge.rubric.scale", ["absent", 2]),
        ("ingest=glob(*,exclude=vision)", "ingest.name", ["ocr", "text"]),
        ("ingest=glob([t*,v*])", "ingest.name", ["text", "vision"]),
        ("model=glob(openai/gpt-5*)", "model.name", ["openai/gpt-5", "openai/gpt-5.4-mini"]),
        ("judge_model=glob(*/*argon)", "judge_model.name", ["google/gemini-4-argon"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "=" in value else "",
)
def test_a_sweep(values, override, key, expected):
    assert values(key, "-m", *DEMO, override) == expected


def test_hydra_mode_makes_a_sweep_of_listed_values(values):
    assert values("system.top_k", *DEMO, "hydra.mode=MULTIRUN", "system.top_k=1,2") == [1, 2]
    assert values("system.top_k", "+experiment=demo-ingest", "system.top_k=1,2") == [1, 2, 1, 2]
    assert values("ingest.name", "+experiment=demo-ingest", "ingest=ocr") == ["ocr"]


def test_a_deletion_in_a_sweep_and_its_notice(cli):
    ran = cli("-m", *DEMO, "system.top_k=1,2", "~model.temperature", "--cfg", status=0)
    assert ran.out.count("format: 1") == 2 and "write model.temperature=null" in ran.err


def test_a_glob_leaves_out_and_names_the_options_that_need_a_value(run, cli):
    swept = run("-m", *questions(2), "model=glob(*)")
    (caution,) = (text for text in swept.report["cautions"] if "glob" in text)
    assert "ollama (needs model.name)" in caution and "function (needs model.function)" in caution
    assert list(swept.report["jobs"]) == ["0"]
    assert "ollama (needs" in cli("report", swept.folder, status=0).out
    named = cli("-m", *DEMO[:1], "model=glob(direct/*i)", "model.name=m", "--cfg", status=0).out
    assert "evalkit.models.Gemini" in named and "evalkit.models.OpenAI\n" in named


def test_a_shuffled_sweep_keeps_one_order(run, router):
    swept = run("-m", *questions(4), "model.seed=shuffle(range(0,5))", "run.budget_usd=5")
    records = [yaml.safe_load((swept.folder / str(n) / "experiment.yaml").read_bytes()) for n in range(5)]
    assert sorted(record["model"]["seed"] for record in records) == [0, 1, 2, 3, 4]
    assert len(router.chats) == 5 * 4


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [
        (["~model.temprature"], "Did you mean 'model.temperature'"),
        (["~benchmark.top_k=9"], "is 3 and not 9"),
        (["~model"], "needs model"),
        (["system.top_k=range(1,3)"], "Add -m"),
        (["model=glob(openai/*)"], "Add -m"),
        (["-m", "model=glob(opnai/*)"], "matches no option of model"),
        (["-m", "model=glob(direct/*)"], "Add it to the command"),
        (["-m", "system.top_k=glob(*)"], "is no group"),
        (["-m", "system.top_k=range(3,1)"], "has no values"),
        (["-m", "system.top_k=range(1,2,3,4)"], "Cannot read the sweep"),
        (["-m", "system.top_k=range(1,1000000000)"], "10,000 jobs"),
        (["-m", "model.temperature=interval(0,1)"], "hydra/sweeper=optuna"),
        (["-m", "hydra.job.name=a,b"], "not supported"),
        (["model@"], "Cannot read"),
        (["prompts=terse"], "no config group 'prompts'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_form_that_cannot_work_names_its_fix(cli, project, overrides, fix):
    error = cli("+benchmark=demo", "model=openai/gpt-5", *overrides, status=2).err
    assert fix in error and "Traceback" not in error
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("defaults", "key", "expected"),
    [
        ("[{override /judge_model: openai/gpt-5}]", "judge_model.name", "openai/gpt-5"),
        ("[{override /native_model: openai/gpt-5}]", "native_model.name", "openai/gpt-5"),
        ("[{override /model@vision_model: openai/gpt-5}]", "vision_model.name", "openai/gpt-5"),
        ("[{override /baseline_system: embedded}]", "baseline_system._target_", "evalkit.systems.Embedded"),
        ("[{override /native_model: null}]", "native_model.name", "absent"),
        ("[{override /judge: [correctness, rubric]}]", "judge.rubric.scale", 2),
        ("[base, _self_]", "run.label", "own"),
        ("[_self_, base]", "run.label", "base"),
        ("[base]", "judge_model.name", "openai/gpt-5"),
        ("[{optional /depth: none}]", "run.label", "own"),
        ("[{/depth: deep}]", "system.top_k", 9),
        ("[{/retries@run.retry: patient}]", "run.retry.attempts", 20),
        ("[{/depth: deep}, {/retries@run.retry: '${depth}'}]", "run.retry.attempts", 6),
    ],
)
def test_defaults_list(values, defaults, key, expected):
    base = "# @package _global_\ndefaults: [{override /judge_model: openai/gpt-5}]\nrun: {label: base}\n"
    write("conf/experiment/base.yaml", base)
    write("conf/depth/deep.yaml", "# @package system\ntop_k: 9\n")
    write("conf/retries/deep.yaml", "attempts: 6\n")
    write("conf/retries/patient.yaml", "attempts: 20\n")
    assert values(key, *experiment(defaults, "run: {label: own}")) == [expected]


def test_the_command_line_wins_over_an_experiments_judge_model(values):
    arguments = experiment("[{override /judge_model: openai/gpt-5}]")
    assert values("judge_model.name", *arguments, "judge_model=openai/gpt-6-luna") == ["openai/gpt-6-luna"]


def test_a_group_of_the_projects_own(values, cli):
    write("conf/depth/deep.yaml", "# @package system\ntop_k: 9\n")
    write("conf/depth/shallow.yaml", "# @package system\ntop_k: 1\n")
    assert values("system.top_k", "-m", *DEMO, "+depth=glob(*)") == [9, 1]
    assert values("system.top_k", *experiment("[{/depth: deep}]"), "depth=shallow") == [1]
    assert "You must specify 'depth'" in cli(*experiment("[{/depth: '???'}]"), status=2).err
