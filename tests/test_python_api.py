"""Functions, tables and metrics that are given from Python, and those that a config names."""

import json
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import evalkit
from evalkit.records import Failure, Passage, Reply, Score
from evalkit.secrets.masking import MARK
from tests.support.product import ROOT, questions, write
from tests.support.recordings import single

CASES = [{"question": f"What is {n} doubled?", "answer": 2 * n} for n in range(1, 5)]
QUICK = ["run.retry.attempts=1"]


def double(question, factor=2):
    return str(int(question.split()[2]) * factor)


def figure(result, metric="accuracy"):
    return result.report["arms"]["rag"]["metrics"][metric]


class Engine:
    def query(self, question):
        return double(question)

    async def stream(self, question):
        for piece in ("Answer", ": ", double(question)):
            yield piece


def pieces(question):
    yield from ("Ans", "wer: ", None, double(question))


@pytest.mark.parametrize(
    "system",
    [
        double,
        Engine().query,
        Engine().stream,
        pieces,
        partial(double, factor=2),
        lambda question: {"answer": pieces(question)},
        lambda question: map(str.encode, ["Answer: ", double(question)]),
        lambda question: iter([{"passages": ["a.md"]}, {"answer": "Answer: "}, {"answer": double(question)}]),
        lambda question: Reply(double(question), [Passage("a.md")]),
    ],
)
def test_any_callable_is_a_system(system):
    assert figure(evalkit.run(system=system, cases=CASES))["value"] == 1


def broken_stream(question):
    yield "Answer: "
    raise ValueError("cut")


@pytest.mark.parametrize(
    "system", [broken_stream, lambda q: object(), lambda q: iter(()), lambda q: Failure("No.")]
)
def test_what_is_no_answer_is_not_scored(system, capsys):
    result = evalkit.run(QUICK, system=system, cases=CASES[:2])
    assert (figure(result)["n"], result.report["arms"]["rag"]["failed"]) == (0, 2)
    assert "evalkit resume" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "cases",
    [
        pl.DataFrame(CASES).with_columns(day=date(2026, 1, 2)),
        pd.DataFrame(CASES).assign(day=pd.Timestamp("2026-01-02"), note=[None, np.nan, pd.NA, "x"]),
        pd.DataFrame([*CASES, {"question": "What is 9 doubled?"}]).rename(columns=str.title),
        ({**row, "answer": np.array([row["answer"]])} for row in CASES),
    ],
)
def test_tables_of_cases(cases):
    found = figure(evalkit.run(system=double, cases=cases))
    assert (found["value"], found["n"]) == (1, 4)


def test_its_record_says_that_it_cannot_be_replayed(cli):
    asked = []

    def flaky(question):
        asked.append(question)
        return double(question) if len(asked) > 1 else Failure("Not yet.")

    call = partial(evalkit.run, {"hydra.run.dir": "r", "run.retry.attempts": 1}, system=flaky, cases=CASES)
    assert "cannot be replayed" in call().report["cautions"][0]
    for command in ("run", "resume"):
        assert "was given from Python" in cli(command, "r", status=2).err
    assert (call().report["complete"], len(asked)) == (True, 5)
    cli("rescore", "r", status=0)


def test_functions_as_metrics(capsys):
    def size(reply):
        return 10 * len(reply)

    def matches(answer, expected):
        return answer == expected

    async def as_a_scorer(case, reply):
        return Score(float(reply.text == case.gold.answers[0]), "As given.")

    def by_column(reply, answer, level):
        return np.bool_(reply == answer) if level else None

    cases = [row | {"Level": n % 2} for n, row in enumerate(CASES)]
    result = evalkit.run(
        system=double, cases=cases, metrics=[size, matches, as_a_scorer, by_column, lambda text: 0.25]
    )
    values = {
        name: figure(result, name)["value"]
        for name in ("size", "matches", "as_a_scorer", "by_column", "metric_5")
    }
    assert values == {"size": 10, "matches": 1, "as_a_scorer": 1, "by_column": 1, "metric_5": 0.25}
    assert (result.report["primary_metric"], figure(result, "by_column")["n"]) == ("size", 2)
    assert "size 10.00 [" in capsys.readouterr().out and not result.report["metrics"]["size"]["share"]


def test_a_function_can_be_the_accuracy():
    assert (
        figure(evalkit.run(system=double, cases=CASES, metrics={"accuracy": lambda reply: reply == "2"}))[
            "value"
        ]
        == 0.25
    )


def test_a_key_among_the_kwargs_is_refused():
    with pytest.raises(evalkit.ConfigError, match="would be saved"):
        evalkit.run(
            {"system.kwargs.api_key": "sk-planted-0123456789"},
            system=lambda question, api_key: "2",
            cases=CASES,
        )


@pytest.mark.parametrize(
    "fault", ["a metric raises", "a metric gives text", "a model gives a list", "no verdict"]
)
def test_a_key_that_users_code_loads_late_stays_out_of_its_errors(fault, monkeypatch, capsys):
    secret = f"Zq7{len(fault)}Lm4Tx9Vb2Rk8Wn5Hd3"

    def load_key():
        monkeypatch.setenv("LATE_API_KEY", secret)
        return secret

    def raising(reply):
        if reply == "2":
            raise RuntimeError(f"refused {load_key()}")
        return 1

    # The padding makes an excerpt end or start inside the key.
    given = {
        "a metric raises": {"metrics": raising},
        "a metric gives text": {"metrics": lambda reply: "x " * 32 + load_key()},
        "a model gives a list": {"judge_model": lambda prompt: {"x " * 31 + load_key()}},
        "no verdict": {"judge_model": lambda prompt: load_key() + " x" * 92},
    }[fault]
    if "judge_model" in given:
        given |= {"overrides": ["judge=pairwise", *QUICK], "baseline_system": lambda question: "?"}
    try:
        evalkit.run(system=double, cases=CASES, **given)
    except evalkit.ConfigError as error:
        print(error)
    written = [path.read_bytes().decode(errors="ignore") for path in Path().rglob("*") if path.is_file()]
    shown = "".join([*capsys.readouterr(), *written])
    assert MARK in shown and secret[:12] not in shown and secret[-12:] not in shown


def test_a_metric_needs_no_gold_and_its_errors_are_named():
    result = evalkit.run(
        system=double,
        cases=[row["question"] for row in CASES],
        metrics={"odd": lambda reply: 1 / (int(reply) - 2)},
    )
    assert (figure(result, "odd")["n"], figure(result, "odd")["n_with_failures"]) == (3, 4)
    assert "ZeroDivisionError" in " ".join(result.report["cautions"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics": [lambda reply, expcted: 1]}, "Did you mean 'expected'"),
        ({"metrics": [lambda reply: "good"]}, "must return a number"),
        ({"metrics": [lambda reply: reply["x"]]}, "raised TypeError"),
        ({"system": Engine()}, "must be a function or a method"),
        ({"system": Engine.query}, "Name it on an object"),
        ({"system": lambda: "A"}, "must take the question"),
        ({"cases": []}, "must have rows"),
        ({"cases": {"question": ["Why?"]}}, "must be a DataFrame"),
        ({"overrides": double}, "Pass a function as system="),
        ({"overrides": {"system.kwargs.factor": object()}}, "Pass a name instead"),
        ({"overrides": ["-m", "hydra/launcher=joblib"]}, "cannot be handed Python objects"),
    ],
)
def test_bad_objects(given, message):
    with pytest.raises(evalkit.ConfigError, match=message):
        evalkit.run(**{"system": double, "cases": CASES} | given)


def test_kwargs_arrive_as_they_were_given():
    seen, values = (
        [],
        {
            "text": "a, 'b' ${c} \\ é",
            "flag": False,
            "none": None,
            "items": [1, "2", 1e-7],
            "map": {"k": "01"},
        },
    )
    overrides = {f"system.kwargs.{key}": value for key, value in values.items()}
    evalkit.run(overrides, system=lambda question, **given: seen.append(given) or "2", cases=CASES[:1])
    assert seen == [values]


def test_the_manuals_example():
    page, names = (ROOT / "docs/python.md").read_text(encoding="utf-8"), {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert (figure(names["result"], "has_answer")["value"], names["tuned"].report["tune"]["best"]) == (
        1,
        {"system.kwargs.k": 3},
    )


def test_a_space_keeps_its_values():
    values, seen = [None, "1", "b\\c", "Réponds.\nCite, 'twice'.", " ", [1, 2], 0.5], []
    cases = [{"question": f"Q{n}?", "answer": "A"} for n in range(30)]
    evalkit.tune(
        {"hydra.run.dir": "t"},
        system=lambda question, x: seen.append(x) or "A",
        cases=cases,
        space={"x": values},
    )
    assert set(map(repr, seen)) == set(map(repr, values)) and Path("t/best.yaml").exists()


def test_objects_of_one_name_do_not_share_their_replies():
    def make(factor):
        return lambda question: double(question, factor)

    results = [
        evalkit.run(["system.version=1"], system=system, cases=CASES)
        for system in (make(2), make(3), double, double)
    ]
    assert [(figure(r)["value"], r.report["arms"]["rag"]["reused"]) for r in results] == [
        (1, 0),
        (0, 0),
        (1, 0),
        (1, 4),
    ]


def test_a_function_keeps_its_own_defaults(run):
    code = "def answer(question, model='small', top_k=3): return f'{model} {top_k}'"
    exec(code, names := {})
    replies = [
        evalkit.run(given, system=names["answer"], cases=CASES[:1]).cases["reply"][0]
        for given in ([], ["system.top_k=5"])
    ]
    assert replies == ["small 3", "small 5"]
    write("with_defaults.py", code)
    ran = run(*questions(1), "system=function", "scenario=single", "system.function=with_defaults.answer")
    assert "top_k=10, in place of its own default, 3" in " ".join(ran.report["cautions"])


def test_a_pair_a_column_and_whole_numbers():
    cases = pd.DataFrame({"question": ["A?", "B?"], "answer": [42, None], "keyword": ["Paris", "Rome"]})
    metrics = {
        "same": lambda reply, expected: reply == expected,
        "found": lambda keyword, contexts: keyword in contexts[0],
    }
    for reply in (("42", ["Paris is the capital of France."]), {"answer": "42", "contexts": ["Paris it is"]}):
        result = evalkit.run(system=lambda question, reply=reply: reply, cases=cases, metrics=metrics)
        assert (figure(result, "same")["value"], figure(result, "found")["value"]) == (1, 0.5)


def test_tune():
    def scaled(question, factor, style="plain"):
        return double(question, factor) if style != "a, b" else "?"

    cases = [{"question": f"What is {n} doubled?", "answer": 2 * n} for n in range(1, 41)]
    result = evalkit.tune(
        system=scaled, cases=pl.DataFrame(cases), space={"factor": range(1, 3), "style": ["a, b", "x"]}
    )
    assert result.report["tune"]["best"] == {"system.kwargs.factor": 2, "system.kwargs.style": "x"}
    assert len(result.cases) == 24 and "beats your current one" in result._repr_html_()
    assert "cannot be replayed" in " ".join(result.report["cautions"])


def test_a_margin_is_in_the_units_of_a_functions_metric():
    def priced(question, size):
        return {"answer": "x" * size, "cost": size / 1000}

    result = evalkit.tune(
        ["tune.aim=cheapest", "tune.margin=5", "system.usage.cost_usd=cost"],
        system=priced,
        cases=[f"What is {n}?" for n in range(40)],
        metrics={"length": lambda reply: len(reply)},
        space={"size": [20, 17, 10]},
    )
    assert result.report["tune"]["best"] == {"system.kwargs.size": 17}


def test_two_functions_and_a_function_as_the_judge():
    def judge(prompt):
        return "VERDICT: A" if prompt.index("long") < prompt.index("short") else "VERDICT: B"

    systems = {"system": lambda question: "long", "baseline_system": lambda question: "short"}
    result = evalkit.run(["judge=pairwise"], cases=["Why?", "How?"], judge_model=judge, **systems)
    assert result.report["pairwise"]["wins"] == 2


def test_generate_with_a_function_as_the_model():
    write(
        "documents/kiln.md",
        "The blue kiln in the north yard is fired to 1200 degrees for stoneware. It cools for two days.",
    )
    quote = "The blue kiln in the north yard is fired to 1200 degrees for stoneware."
    written = {
        "question": "How hot does pottery get in the blue oven?",
        "answer": "1200 degrees",
        "quote": quote,
    }
    model = json.dumps(written | {"evidence": [quote], "quotes": [quote]})
    report = evalkit.generate(
        "documents",
        "golden.csv",
        1,
        ["generate.kinds=[fact]"],
        model=lambda prompt: (
            "No idea."
            if "from what you know" in prompt
            else "1200 degrees"
            if "text alone" in prompt
            else model
        ),
    )
    assert report["questions"] == 1 and "<python>" not in report["command"]


MODULE = """
class Engine:
    def query(self, question, letter="B"):
        yield letter

engine = Engine()

def length(reply):
    return 10.312 * len(reply)
"""


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("rag_a.py", "rag_a.engine.query"),
        ("rag_b/__init__.py", "rag_b.engine.query"),
        ("rag_c/core.py", "rag_c.core:engine.query"),
    ],
)
def test_a_config_names_a_method_and_a_metric(run, cli, file, name):
    write(file, MODULE)
    metric = name.replace("engine.query", "length")
    arguments = [*questions(2), "scenario=single", "system=function", f"system.function={name}"]
    ran = run(*arguments, "system.kwargs.letter=A", f"benchmark.scorers.size={metric}")
    assert (ran.value(), ran.value("size")) == (1, 10.312) and "10.31" in ran.out and "1031" not in ran.out
    assert run(*arguments, f"benchmark.metric={metric}").report["primary_metric"] == "length"
    write(file, MODULE.replace('"B"', '"C"'))
    assert "has no 'qury'" in run(*arguments[:-1], f"system.function={name[:-5]}qury", status=2).err


HEAD = "".join(f"from evalkit.{name} import *\n" for name in ("records", "scoring", "systems", "benchmarks"))
DECLARES = "class X(Scorer):\n def metrics(self): return {'m': Metric()}\n"


def test_a_scorer_whose_metric_is_no_share(run):
    write(
        "long_scorer.py",
        f"{HEAD}{DECLARES} def score(self, case, reply): return {{'m': Score(10.312 * len(reply.text))}}",
    )
    ran = run(*single(["A", "B"]), "benchmark.scorers.x._target_=long_scorer.X", "benchmark.metric=m")
    assert "1031" not in ran.out + Path(ran.folder, "report.md").read_text(encoding="utf-8")
    assert ran.arm()["metrics"]["m"]["high"] > 10 and "Metric(share=False)" in ran.out


@pytest.mark.parametrize(
    ("kind", "code", "message"),
    [
        ("scorer", "class X(Scorer): pass", "has no `metrics` method"),
        ("scorer", DECLARES, "has no `score("),
        (
            "scorer",
            "class X(Scorer):\n def metrics(self): return ['m']\n def score(self, c, r): pass",
            "X.metrics must return",
        ),
        ("scorer", "class X(Scorer):\n limit = 3", "cannot import"),
        ("scorer", "class X(Scorer):\n def __init__(self, limit): pass", "as a field"),
        ("scorer", "class X: pass", "must be a subclass of Scorer"),
        ("scorer", f"{DECLARES} def score(self, case, reply): return 1.0", "X.score must return"),
        ("scorer", f"{DECLARES} def score(self, case, reply): return {{'m': 1.0}}", "X.score must return"),
        (
            "scorer",
            f"{DECLARES} def score(self, case, reply): return {{'m': Score('1')}}",
            "a number or None",
        ),
        ("scorer", f"{DECLARES} def score(self, case, reply): return {{'n': Score(1)}}", "does not declare"),
        ("scorer", f"{DECLARES} def score(self, reply): return {{}}", "score(self, case, reply)"),
        ("scorer", f"{DECLARES} def score(self, case, reply): return reply.txt", "line 7, in X.score"),
        ("scorer", "raise SystemExit(1)", "cannot import"),
        ("scorer", "import not_installed_here", "No module named 'not_installed_here'"),
        ("system", "class X(System):\n def answer(self, question, turn): return Reply('A')", "async def"),
        ("system", "class X(System):\n async def answer(self, question): pass", "(self, question, turn)"),
        ("system", "class X(System):\n async def answer(self, q, t): return 'A'", "must return Reply("),
        ("system", "class X(System):\n async def answer(self, q, t): return Reply('A', ['a'])", "Passage("),
        ("system", "class X(System):\n async def answer(self, q, t): return {}['k']", "KeyError: 'k'"),
        (
            "system",
            "class X(System):\n async def answer(self, q, t): pass\n def prepare(self): pass",
            "async def",
        ),
        ("benchmark", "class X(Benchmark): pass", "has no `cases("),
        (
            "benchmark",
            "class X(Benchmark):\n def cases(self, loading): return [{'question': 'Why?'}]",
            "X.cases must return",
        ),
        ("benchmark", "class X(Benchmark):\n def cases(self): return []", "cases(self, loading)"),
    ],
)
def test_a_wrongly_written_plugin_is_a_config_error(run, request, kind, code, message):
    module = f"plugin_{request.node.callspec.indices['code']}"
    write(f"{module}.py", HEAD + code)
    key = {"scorer": "benchmark.scorers.x", "system": "system", "benchmark": "benchmark"}[kind]
    arguments = [
        *questions(2),
        "scenario=closed-book" if kind != "system" else "scenario=single",
        "model=extractive",
    ]
    ran = run(*arguments, f"{key}._target_={module}.X", status=2)
    assert message in ran.err and "Traceback" not in ran.err
