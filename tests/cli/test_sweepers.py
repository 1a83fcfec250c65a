"""A job's objective, Optuna's sweeper, a sweep's record, and the launchers' defaults."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.product import questions, write, write_lines
from tests.support.router import completion, number_of

OPTUNA = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=5"]


def warmer_is_better(body):
    """Of ten questions, it gets as many right as it has tenths of temperature."""
    return "A" if number_of(body) < 10 * body["temperature"] else "B"


def record_of(folder):
    return yaml.safe_load(Path(folder, "experiment.yaml").read_bytes())


def test_a_job_returns_its_primary_metric(run, router, monkeypatch):
    router.reply = warmer_is_better
    write(
        "watcher.py",
        "from hydra.experimental.callback import Callback\nseen = []\n\nclass Watch(Callback):\n"
        "    def on_job_end(self, config, job_return, **rest):\n        seen.append(job_return.return_value)\n",
    )
    monkeypatch.syspath_prepend(Path.cwd())
    watched = [*questions(10), "+hydra.callbacks.watch._target_=watcher.Watch"]
    run(*watched, "model.temperature=0.25")
    run("-m", *watched, "model.temperature=0.45,0.65")
    assert json.loads(json.dumps(__import__("watcher").seen)) == pytest.approx([0.3, 0.5, 0.7])


def test_an_optuna_sweep_ends_with_its_best_setting_and_our_report(run, cli, router):
    router.reply = warmer_is_better
    arguments = [*OPTUNA, *questions(10), "model.temperature=interval(0,1)", "model.seed=interval(1,9)"]
    swept = run(*arguments, brief=True)
    models = [record_of(swept.folder / str(n))["model"] for n in range(5)]
    best = max(models, key=lambda model: model["temperature"])
    found = yaml.safe_load((swept.folder / "optimization_results.yaml").read_bytes())
    assert found["best_params"] == {"model.temperature": best["temperature"], "model.seed": best["seed"]}
    (board,) = swept.report["leaderboards"]
    assert found["best_value"] == next(iter(board["rows"].values()))["value"]
    assert f"Best setting of 5 trials: model.temperature={best['temperature']}" in swept.out
    assert "flattered" in swept.out and "`evalkit tune`" in swept.out
    assert "flattered" in cli("report", swept.folder, status=0).out

    replayed = run("run", swept.folder / "experiment.yaml")
    assert replayed.report["leaderboards"][0]["rows"].keys() == board["rows"].keys()
    assert "flattered" in replayed.out
    run(*arguments)  # its sampler is seeded, so it tries the same settings
    assert len(router.chats) == 5 * 10


def test_a_search_from_an_experiment_under_joblib(run, router):
    router.reply = warmer_is_better
    write(
        "conf/experiment/e.yaml",
        "# @package _global_\ndefaults: [{override /hydra/sweeper: optuna}]\n"
        "hydra:\n  mode: MULTIRUN\n  sweeper:\n    n_trials: 2\n    params:\n"
        "      model.temperature: interval(0, 1)\n      model: glob(anthropic/*4.5)\n",
    )
    swept = run(*questions(10), "+experiment=e", "hydra/launcher=joblib", "run.budget_usd=5")
    assert "Best setting of 2 trials" in swept.out and swept.report["complete"]


def test_a_search_stops_at_its_budget(run, cli, router):
    router.reply = lambda body: completion("A", cost=0.06)
    swept = run(*OPTUNA, *questions(5), "model.temperature=interval(0,1)", "run.budget_usd=0.8", status=3)
    assert 0.06 * len(router.chats) <= 0.8 and len(swept.report["jobs"]) == 4
    assert "cut short at 4 trials" in swept.out and "Error executing" not in swept.err
    cli("resume", swept.folder, "run.budget_usd=5", status=0)
    assert len(router.chats) == 4 * 5


def test_a_trial_that_is_not_valid_is_named_and_the_search_goes_on(run):
    write("documents/a.md", "The answer to each question is A.")
    sizes = ["system.chunk_size=choice(200,400)", "system.chunk_overlap=choice(100,300)"]
    arguments = [
        *questions(2),
        "benchmark.documents=documents",
        "scenario=single",
        "model=extractive",
        *sizes,
    ]
    swept = run(*OPTUNA, *arguments, "hydra/sweeper/sampler=grid")
    assert len(swept.report["jobs"]) == 3
    assert sum("is not valid, and was not run" in text for text in swept.report["cautions"]) == 1


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([*OPTUNA, "hydra.sweeper.direction=minimize"], "better when higher"),
        ([*OPTUNA, "model.temprature=interval(0,1)"], "Did you mean 'temperature'"),
        ([*OPTUNA, "model=openai/gpt-5,openai/gtp-5"], "There is no model"),
        (["hydra/sweeper=optuna"], "Add -m"),
        (["plan", *OPTUNA], "not known yet"),
    ],
)
def test_a_bad_search_is_refused_before_it_spends(cli, router, arguments, fix):
    assert fix in cli(*arguments, *questions(2), status=2).err
    assert not router.chats and not Path("outputs").exists()


def test_a_sweeps_record_replays_all_of_it_in_a_fresh_clone(run, router, project, monkeypatch):
    router.reply = lambda body: "A" if number_of(body) < 10 * body.get("temperature", 0.85) else "B"
    write("conf/model/own.yaml", "defaults: [anthropic/claude-sonnet-4.5@_here_]\ntemperature: 0.35\n")
    arguments = ["-m", *questions(10), "model=own,openai/gpt-5", "benchmark.limit=5,10", "run.label='\\${x}'"]
    first = run(*arguments, "hydra.sweep.subdir=job-${hydra.job.num}", "run.baseline=job-1")
    assert str(project) not in (first.folder / "experiment.yaml").read_text(encoding="utf-8")

    clone = project / "clone"
    clone.mkdir()
    for path in ("questions.jsonl", first.folder / "experiment.yaml"):
        shutil.copy(path, clone)
    jobs = {name: record_of(first.folder / name) for name in first.report["jobs"]}
    report, record = first.report, record_of(first.folder)
    monkeypatch.chdir(clone)
    again = run("run", "experiment.yaml")
    assert {name: record_of(again.folder / name) for name in again.report["jobs"]} == jobs
    assert record_of(again.folder) == record
    assert again.report["comparisons"] == report["comparisons"] != []

    write_lines("questions.jsonl", ({"question": f"Question {n}?", "answer": "B"} for n in range(10)))
    assert "differ from those that the record's run had" in " ".join(run("run", again.folder).out.split())


def test_overrides_apply_to_every_job_of_a_replayed_sweep(run, cli):
    first = run("-m", *questions(4), "model=extractive", "benchmark.limit=2,3")
    records = yaml.safe_load_all(cli("run", first.folder, "-m", "run.repeats=1,2", "--cfg", status=0).out)
    settings = [(record["benchmark"]["limit"], record["run"]["repeats"]) for record in records]
    assert settings == [(2, 1), (2, 2), (3, 1), (3, 2)]
    assert "sweep's record" in cli("tune", first.folder, "system.top_k=1,2", status=2).err

    (first.folder / "experiment.yaml").unlink()  # as in a sweep that an earlier release ran
    assert "evalkit rescore" in cli("run", first.folder, status=2).err
    cli("rescore", first.folder, status=0)
    assert len(record_of(first.folder)["sweep"]["jobs"]) == 2


@pytest.mark.parametrize(
    ("jobs", "fix"),
    [("{../up: {}}", "outside the sweep's folder"), ("{}", "lists no job"), ("[1]", "not a sweep's record")],
)
def test_a_damaged_sweep_record_is_refused(cli, jobs, fix):
    write("sweep.yaml", f"sweep: {{jobs: {jobs}}}\nbenchmark: {{_target_: evalkit.benchmarks.Demo}}\n")
    assert fix in cli("run", "sweep.yaml", status=2).err


def test_submitit_gives_a_job_a_week(cli):
    def launcher(name, *overrides):
        printed = cli(
            f"hydra/launcher={name}", *overrides, "--cfg", "hydra", "-p", "hydra.launcher", status=0
        )
        return yaml.safe_load(printed.out)

    slurm, week = launcher("submitit_slurm"), 7 * 24 * 60
    assert slurm["timeout_min"] * (1 + slurm["max_num_timeout"]) == week and slurm["max_num_timeout"] > 0
    assert launcher("submitit_local")["timeout_min"] == week
    assert launcher("submitit_slurm", "hydra.launcher.timeout_min=30")["timeout_min"] == 30
