import csv
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pymupdf
import pytest

import evalkit
from tests.support.product import needs, posix, questions, shared, write, write_lines
from tests.support.recordings import single, versus

HOSTILE = r"[a]_b & 50% #1 $x^2$ {\input{secret}} ~ <é>"


def pdf_text(path):
    with pymupdf.open(path) as document:
        return " ".join(" ".join(page.get_text() for page in document).split())


@pytest.fixture
def three_arms(cli):
    raw = (
        {"qid": f"q{q}", "arm": arm, "raw_text": "x", "cost_micros": right, "graded": {"correct": q < right}}
        for arm, right in (("best", 36), ("close", 35), (HOSTILE, 10))
        for q in range(40)
    )
    return cli("import", write_lines("raw.jsonl", raw), "three", folder="three", status=0)


def test_cases_in_every_format_and_in_python(run, cli, demo):
    ran = run(*demo)
    for suffix in ("csv", "xlsx", "parquet", "JSONL"):
        assert "64 rows" in cli("export", ran.folder, f"new/cases.{suffix}", status=0).out
    frame = pl.read_parquet("new/cases.parquet")
    assert frame.equals(evalkit.load(ran.folder).cases)
    assert (
        all(column.count() for column in frame)
        and "failure" in ran.scores.columns
        and "failure" not in frame.columns
    )
    row = frame.filter(case="ferry-5", arm="rag").row(0, named=True)
    journalled = next(r["reply"] for r in ran.rows if (r["case"], r["arm"]) == ("ferry-5", "rag"))
    assert (row["question"], row["gold"], row["reply"]) == (
        "How many passengers were carried?",
        ["612400"],
        journalled["text"],
    )
    assert [p["text"] for p in row["passages"]] == [p["text"] for p in journalled["passages"]]
    assert row["reason:accuracy"] == "1.00 by the Int rule."
    assert pl.read_ndjson("new/cases.JSONL", schema=frame.schema).equals(frame)
    with Path("new/cases.csv").open(encoding="utf-8-sig", newline="") as file:
        listed = list(csv.DictReader(file))
    assert [r["reply"] for r in listed] == frame["reply"].to_list()
    assert json.loads(listed[1]["passages"]) == frame["passages"][1].to_list()
    header, *cells = openpyxl.load_workbook("new/cases.xlsx").active.values
    assert list(header) == frame.columns
    assert [r[header.index("accuracy")] for r in cells] == frame["accuracy"].to_list()


def test_no_cell_is_a_formula_and_a_cut_cell_is_announced(run, cli):
    replies = ["=1+1", "@SUM(A1)", "-2+3", "-5", "x" * 40_000]
    arguments = single(replies)
    write_lines(
        "questions.jsonl", ({"id": f"q{n}", "question": "Q?", "answer": "A", "model": "m"} for n in range(5))
    )
    ran = run(*arguments, "benchmark.columns.slices=[model]")
    cli("export", ran.folder, "cases.csv", status=0)
    table = pl.read_csv("cases.csv", infer_schema=False)
    assert (
        table["reply"].to_list() == [" =1+1", " @SUM(A1)", " -2+3", *replies[3:]]
        and "slice:model" in table.columns
    )
    assert "cut to Excel's 32,767" in cli("export", ran.folder, "cases.xlsx", status=0).out
    assert not any(c.data_type == "f" for row in openpyxl.load_workbook("cases.xlsx").active for c in row)


def test_the_table_compiles_with_latex(cli, three_arms):
    needs(shutil.which("pdflatex"), "pdflatex is not on PATH")
    cli("import", shared("recorded-run/raw.jsonl"), "six", status=0)
    assert "Caveat: In 5 arms" in cli("export", "six", "six.tex", status=0).out
    cli("export", "three", "three.tex", status=0)
    write(
        "paper.tex",
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{three}\input{six}\end{document}",
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], check=True, capture_output=True
    )
    assert "Overfull" not in Path("paper.log").read_text(encoding="latin-1")
    text = pdf_text("paper.pdf")
    assert (
        "best 90.0 [76.9, 96.0] 40" in text
        and "close 87.5 [73.9" in text
        and "25.0∗" in text.replace(" ∗", "∗")
    )
    assert (
        "input{secret}" in text
        and "Significantly worse than best" in text
        and "59.9 [51.9, 67.3] 167 4 58.5" in text
    )


def test_charts(cli, three_arms):
    cli("export", "three", "chart.svg", status=0)
    cli("export", "three", "chart.pdf", status=0)
    drawing = ElementTree.parse("chart.svg")
    texts = {node.text: float(node.get("x")) for node in drawing.findall("{*}text")[:9]}
    first = float(drawing.find("{*}circle").get("cx"))
    assert first == pytest.approx(texts["0%"] + 0.9 * (texts["100%"] - texts["0%"]), abs=0.2)
    assert all(
        text in pdf_text("chart.pdf") for text in ("90.0% [76.9%, 96.0%]", "cost per question", HOSTILE[:20])
    )


def test_methods_state_the_runs_facts(run, cli, router):
    router.reply = lambda body: "VERDICT: CORRECT"
    ran = run(
        *questions(7),
        "model=openai/gpt-5",
        "run.repeats=2",
        "judge=correctness",
        "benchmark.metric=judge_accuracy",
    )
    paired = run(*versus(["A", "B", None], ["A", "A", "B"]))
    cli("export", ran.folder, "methods.txt", status=0)
    cli("export", paired.folder, "methods.md", status=0)
    text = Path("methods.txt").read_text(encoding="utf-8")
    for fact in (
        "1 arm on 7 cases",
        "asked 2 times",
        "16,000 output tokens",
        "as judged by anthropic/claude",
    ):
        assert fact in text
    assert "paired" not in text and "Failed" not in text
    text = Path("methods.md").read_text(encoding="utf-8")
    assert "exact McNemar" in text and "Failed replies (baseline 1)" in text and "Holm" not in text


def test_a_sweep_and_a_notebook(run, cli):
    single(["A", "B"], "one")
    ran = run(
        "-m",
        *single(["A", "A"], "two"),
        "system.path=one.jsonl,two.jsonl",
        "run.label='<b>'",
        "run.baseline=0",
    )
    for name in ("t.tex", "c.svg", "m.txt"):
        cli("export", ran.folder, name, status=0)
        assert "two.jsonl" in Path(name).read_text(encoding="utf-8")
    result = evalkit.load(ran.folder)
    assert result.cases.select("job", "reply").rows() == [("0", "A"), ("0", "B"), ("1", "A"), ("1", "A")]
    assert "No winner between 1/rag" in result._repr_html_() and "vs baseline" in result._repr_html_()
    assert "&lt;b&gt;" in evalkit.load(ran.folder / "0")._repr_html_()
    cli("report", ran.folder / "0", ran.folder / "1", "--out", "both", status=0)
    assert evalkit.load("both").cases.equals(result.cases)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["three"], "Name a file"),
        (["three", "cases.docx"], ".tex for a table"),
        (["three", "three/cases.jsonl"], "the run's own files"),
        (["nowhere", "cases.csv"], "no run folder"),
    ],
)
def test_bad_arguments(cli, three_arms, arguments, advice):
    assert advice in cli("export", *arguments, status=2).err


def test_a_real_mlflow_store_shows_the_run(run, cli, demo, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').resolve()}")
    import mlflow

    ran = run(*demo)
    for _ in range(2):
        cli("export", ran.folder, "--mlflow", status=0)
    client = mlflow.MlflowClient()
    (logged,) = client.search_runs([client.get_experiment_by_name("evalkit-demo").experiment_id])
    assert logged.data.metrics["rag/page_hit_at_1"] == ran.value("page_hit@1", "rag")
    assert logged.data.metrics["native vs rag/delta"] == -0.375
    assert (logged.data.params["rag/ingest.name"], logged.info.status) == ("ocr", "FINISHED")
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(logged.info.run_id)]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nothing://here")
    assert "Check MLFLOW_TRACKING_URI" in cli("export", ran.folder, "--mlflow", status=2).err


def test_an_export_replaces_an_earlier_one_and_no_input(run, cli):
    write("documents/notes.md", "The answer is A.")
    ran = run(*single(["A", "B"]), "benchmark.documents=documents")
    for name in ("questions.jsonl", "replies.jsonl", "documents/notes.md"):
        before = Path(name).read_bytes()
        assert "is an input of the run" in cli("export", ran.folder, name, status=2).err
        assert Path(name).read_bytes() == before
    write("cases.jsonl", "earlier")
    cli("export", ran.folder, "cases.jsonl", status=0)
    assert len(pl.read_ndjson("cases.jsonl")) == 2


@posix
def test_an_export_keeps_an_input_behind_a_link(run, cli):
    write("real/documents/notes.md", "The answer is A.")
    Path("link").symlink_to("real")
    ran = run(*single(["A", "B"], "link/r"), "benchmark.documents=link/documents", f"run.label={'x' * 300}")
    for name in ("link/r.jsonl", "real/r.jsonl", "link/documents/notes.md", "real/documents/notes.md"):
        assert "is an input of the run" in cli("export", ran.folder, name, status=2).err


def test_an_audit_exports_its_outcomes(run, cli):
    ran = run("audit", write_lines("logs.jsonl", [{"question": "Why?", "answer": "So.", "contexts": []}]))
    for name, text in (("audit.tex", r"no context & 100.0\%"), ("audit.txt", "no context (1)")):
        cli("export", ran.folder, name, status=0)
        assert text in Path(name).read_text(encoding="utf-8")


def test_long_names_keep_the_part_that_differs(run, cli):
    names = [f"customer-support-bot-nightly-build-{n}" for n in (16, 17)]
    for name, reply in zip(names, "AB", strict=True):
        arguments = single([reply] * 3, name)
    ran = run("-m", *arguments, f"system.path={names[0]}.jsonl,{names[1]}.jsonl", brief=True)
    cli("export", ran.folder, "chart.pdf", status=0)
    for text in (ran.out.split("(95%")[0], pdf_text("chart.pdf").replace(" ", "")):
        assert "16.jsonl" in text and "17.jsonl" in text
