"""Recordings: other tools' results, ids that differ, repeats, and TREC runs."""

import json
import re

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.errors import ConfigError
from evalkit.store.trec import read_run
from evalkit.systems import Recorded
from tests.support.product import write, write_lines

TEXTS = ["Ann wrote the first one.", "It came out in May."]
RESULTS = [("Who?", "Ann", "Ann"), ("When?", "May", "June")]


def turn(question, gold, reply):
    found = [{"name": "a.pdf", "content": {"text": text}} for text in TEXTS]
    return {
        "prompt": {"content": [{"text": question}]},
        "referenceResponses": [{"content": [{"text": gold}]}],
        "output": {"text": reply, "retrievedPassages": {"retrievalResults": found}},
    }


def rows(*names, contexts=TEXTS):
    return [dict(zip(names, (*result, contexts), strict=False)) for result in RESULTS]


def as_csv(table):
    return pl.DataFrame([{name: str(cell) for name, cell in row.items()} for row in table]).write_csv()


def as_lines(table):
    return "\n".join(map(json.dumps, table))


RAGAS = rows("user_input", "reference", "response", "retrieved_contexts")
DEEPEVAL = ("input", "expected_output", "actual_output", "retrieval_context")
TOOLS = {
    "ragas.jsonl": as_lines(RAGAS),
    "ragas.csv": as_csv(RAGAS),
    "deepeval.json": json.dumps(rows(*DEEPEVAL)),
    "deepeval.csv": as_csv(rows(*DEEPEVAL, contexts="|".join(TEXTS))),
    "deepeval-run.json": json.dumps(
        {
            "testCases": rows("input", "expectedOutput", "actualOutput", "retrievalContext"),
            "metricsScores": [{"a": 1}],
        }
    ),
    "azure.jsonl": as_lines(rows("query", "ground_truth", "response", "context")),
    "azure.json": json.dumps(
        {"rows": rows("inputs.query", "inputs.ground_truth", "outputs.response", "outputs.context")}
    ),
    "langsmith.csv": as_csv(rows("inputs.question", "reference.answer", "outputs.answer", "contexts")),
    "langsmith.jsonl": as_lines(
        {
            "inputs": {"question": q},
            "reference_outputs": {"answer": gold},
            "outputs": {"answer": reply},
            "contexts": TEXTS,
        }
        for q, gold, reply in RESULTS
    ),
    "bedrock.jsonl": as_lines({"conversationTurns": [turn(*result)]} for result in RESULTS),
    "bedrock-conversation.jsonl": as_lines([{"conversationTurns": [turn(*result) for result in RESULTS]}]),
}


def played(gold, recording, *more):
    return [
        "+benchmark=table",
        f"benchmark.path={gold}",
        "system=recorded",
        f"system.path={recording}",
        *more,
    ]


@pytest.mark.parametrize("name", TOOLS)
def test_other_tools_results_are_gold_and_recording(run, name):
    ran = run(*played(write(name, TOOLS[name]), name))
    assert (ran.arm()["cases"], ran.value()) == (2, 0.5)
    assert [passage["text"] for passage in ran.rows[0]["reply"]["passages"]] == TEXTS
    assert "benchmark.columns.question=" in ran.out and "system.columns.reply=" in ran.out


def test_llamaindex(run):
    write("gold.json", json.dumps({"examples": rows("query", "reference_answer")}))
    write(
        "said.json",
        json.dumps({"predictions": [{"response": reply, "contexts": TEXTS} for *_, reply in RESULTS]}),
    )
    ran = run(*played("gold.json", "said.json"))
    assert ran.value() == 0.5 and "matched to the cases in order" in ran.out
    pairs = {"queries": {"q7": "Who?"}, "corpus": {"n1": "Ann", "n2": "May"}, "relevant_docs": {"q7": ["n1"]}}
    write_lines("found.jsonl", [{"id": "q7", "passages": {"n1": 0.2, "n2": 0.9}}])
    assert (
        run(*played(write("pairs.json", json.dumps(pairs)), "found.jsonl", "scenario=retrieval")).value(
            "mrr@10"
        )
        == 0.5
    )


def test_replies_are_never_scored_against_themselves(run):
    arguments = played(
        write_lines("old.jsonl", rows("question", "ground_truth", "answer", "contexts")), "old.jsonl"
    )
    assert "benchmark.columns.answer=ground_truth" in run(*arguments, status=2).err
    assert run(*arguments, "benchmark.columns.answer=ground_truth").value() == 0.5


@pytest.fixture
def gold():
    return write("gold.csv", "id,question,answer,documents\n007,Who?,Ann,a\n008,When?,May,b\n100,Why?,So,c")


def test_its_own_column_names(run, gold):
    write("said.csv", 'Export\nNr;Bot;Quellen;Dauer\n007;Ann;x, a;2,5\n008;June;b;2,5\n100;So;"[]";2,5')
    arguments = played(gold, "said.csv", "benchmark.columns.documents=documents")
    assert "system.columns.reply=HEADER" in run(*arguments, status=2).err
    columns = {"id": "Nr", "reply": "Bot", "passages": "Quellen", "latency_s": "Dauer"}
    ran = run(*arguments, *(f"system.columns.{role}={name}" for role, name in columns.items()))
    assert (ran.value(), ran.value("mrr@10"), ran.arm()["latency_s"]["p50"]) == (
        pytest.approx(2 / 3),
        0.5,
        2.5,
    )


@pytest.mark.parametrize(
    ("passages", "expected"),
    [
        (["History of Rome", "a.pdf"], [("History of Rome", ""), ("a.pdf", "")]),
        ("a, b, c, d, e, f, g, h, i", [(name, "") for name in "abcdefghi"]),
        (TEXTS, [("", text) for text in TEXTS]),
        (["仓库在二楼。"], [("", "仓库在二楼。")]),
        ([["a", 0.9], ["b", 0.5]], [("a", ""), ("b", "")]),
        ([{"page_content": "x", "metadata": {"source": "a.pdf"}}], [("a.pdf", "x")]),
    ],
)
def test_passages_as_ids_texts_or_objects(run, gold, passages, expected):
    ran = run(*played(gold, write_lines("said.jsonl", [{"id": "007", "reply": "x", "passages": passages}])))
    (reply,) = (row["reply"] for row in ran.rows if "reply" in row)
    assert [(passage["document"], passage.get("text", "")) for passage in reply["passages"]] == expected


def test_without_ids_rows_follow_their_questions_through_a_sample(run, gold):
    write("said.csv", "question,reply\nwhy?,So\nWhen?,May\nWho?,Ann")
    assert run(*played(gold, "said.csv", "benchmark.limit=2")).value() == 1
    write("said.csv", "reply\nAnn\nMay\nSo")
    assert run(*played(gold, "said.csv", "benchmark.where.id=100")).value() == 1
    assert "2 rows for 3 cases" in run(*played(gold, write("said.csv", "reply\nMay\nSo")), status=2).err


@pytest.mark.parametrize("first", [0, 1])
def test_repeats_count_from_0_or_1(run, gold, first):
    said = [{"id": "007", "repeat": first + n, "reply": reply} for n, reply in enumerate(["Ann", "Bo"])]
    arguments = played(gold, write_lines("said.jsonl", said), "benchmark.where.id='007'")
    ran = run(*arguments, "run.repeats=2")
    assert (ran.value(), ran.arm()["failed"]) == (0.5, 0)
    assert "set run.repeats=2" in run(*arguments).out


def test_ids_that_differ_are_named_with_their_remedy(run, gold):
    ranking = played(gold, "a.run", "scenario=retrieval", "benchmark.columns.documents=documents")
    write("a.run", "7 Q0 a 1 2.5 x\n8 Q0 b 1 2.5 x")
    ran = run(*ranking, "benchmark.where.id=['007','008']", status=3)
    assert ran.value("hit@3") is None and "it has '7', and they have '007'" in ran.out
    write("a.run", "7 Q0 a 1 2.5 x\n8 Q0 b 1 2.5 x\n100 Q0 c 1 2.5 x")
    ran = run(*ranking)
    assert (ran.value("hit@3"), ran.arm()["failed"]) == (1, 2) and "system.match=loose_id" in ran.out
    assert run(*ranking, "system.match=loose_id").arm()["metrics"]["hit@3"]["failures_as_wrong"] == 1
    write("said.csv", "id,question,reply\nx1,Who?,Ann\nx2,When?,May\nx3,Why?,So")
    assert "system.match=question" in run(*played(gold, "said.csv"), status=3).out
    assert run(*played(gold, "said.csv", "system.match=question")).value() == 1


def test_ids_that_match_other_cases_are_refused(run):
    gold = write("gold.csv", "question,answer\nWho?,Ann\nWhen?,May")
    assert "system.match=row" in run(*played(gold, write("said.csv", "id,reply\n0,Ann\n1,May")), status=2).err
    assert run(*played(gold, "said.csv", "system.match=row")).value() == 1
    write("said.csv", "id,question,reply\n1,When?,May\n2,Who?,Ann")
    assert "system.match=question" in run(*played(gold, "said.csv"), status=2).err


def test_what_is_absent_from_either_side_is_named(run, gold):
    out = run(*played(gold, write("said.csv", "id,reply\n007,Ann\n008,May\n555,So"))).out
    assert "were not used: '555'" in out and "and fail: '100'" in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,reply,cost_usd\n007,Ann,free", "row 2: in column 'cost_usd'"),
        ("id,reply,input_tokens\n007,Ann,1.200", "row 2: in column 'input_tokens'"),
        ("id,reply\n007,#NAME?", "row 2: column 'reply'"),
        ("id,reply\n007,Ann\n,May", "row 3: the id is empty"),
        ("id,reply\n007,Ann\n007,Bo", "in rows 2 and 3"),
        ('id,reply,passages\n007,Ann,"[{""x"": 1}]"', "row 2: in column 'passages'"),
    ],
)
def test_an_error_names_its_row_and_column(run, gold, text, message):
    assert message in run(*played(gold, write("said.csv", text)), status=2).err


def test_a_workbook_of_several_sheets_and_unrounded_costs(run, gold):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("New")):
        sheet.append(["id", "reply", "cost_usd"])
        sheet.append(["007", "Ann", 0.0004])
        sheet["C2"].number_format = '"$"0.00'
    book.save("said.xlsx")
    arguments = played(gold, "said.xlsx", "benchmark.where.id='007'")
    assert re.search(r"system\.(\w+)", run(*arguments, status=2).err)[1] in Recorded.model_fields
    assert run(*arguments, "system.sheet=New").arm()["cost_usd"] == 0.0004


@pytest.mark.parametrize(("answer", "reply"), [("18250", "18.250"), ("2024-03-15", "45366")])
def test_a_wrong_answer_that_may_be_a_spelling_is_pointed_out(run, answer, reply):
    ran = run(*played(write("a.csv", f"question,answer,reply\nA?,{answer},{reply}\nB?,5,6"), "a.csv"))
    assert (
        ran.value() == 0 and "rag: 1 answers that count as wrong" in ran.out and f"'{reply}' for" in ran.out
    )


@pytest.mark.parametrize(
    "reply",
    [
        [{"type": "thinking", "thinking": "Bo?"}, {"type": "text", "text": "Ann"}],
        {"choices": [{"message": {"role": "assistant", "content": "Ann"}}]},
        "Answer: Ann\n\ud83d",
    ],
)
def test_a_reply_as_its_provider_gave_it(run, gold, reply):
    assert run(*played(gold, write_lines("said.jsonl", [{"id": "007", "response": reply}]))).value() == 1


def test_questions_under_any_header_keep_rows_from_being_matched_in_order(run, gold):
    ran = run(*played(gold, write("said.csv", "Frage,reply\nWhy?,So\nWho?,Ann\nWhen?,May")))
    assert ran.value() == 1 and "system.columns.question=Frage" in ran.out


def test_rankings_with_prefixed_ids_or_distances(run, gold):
    ranking = ["scenario=retrieval", "benchmark.columns.documents=documents"]
    write("a.json", json.dumps({"q100": {"x": 0.1, "c": 0.9}, "q7": {"a": 0.5}, "q8": {"b": 0.5}}))
    assert "system.match=loose_id" in run(*played(gold, "a.json", *ranking), status=3).out
    assert run(*played(gold, "a.json", *ranking, "system.match=loose_id")).value("mrr@10") == 1
    write("a.run", "007 Q0 a 1 0.1 r\n007 Q0 x 2 0.8 r")
    assert "overrules the first rank of 1 of 1" in run(*played(gold, "a.run", *ranking)).out


def test_a_tsv_may_be_a_table_or_a_run(run, gold):
    ranking = played(gold, "a.tsv", "scenario=retrieval", "benchmark.columns.documents=documents")
    for text in ("id\tpassages\n007\tx|a", "007\tQ0\tx\t1\t2.5\tt\n007\tQ0\ta\t2\t1.5\tt"):
        write("a.tsv", text)
        assert run(*ranking, "benchmark.where.id='007'").value("mrr@10") == 0.5


@given(
    names=st.lists(
        st.lists(st.sampled_from(["report", "2023", "1", "v1.2", "a.pdf"]), min_size=1, max_size=3).map(
            " ".join
        ),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    separator=st.sampled_from(" \t"),
    tag=st.sampled_from([["run"], ["7"], []]),
)
def test_spaces_in_a_trec_document_id(tmp_path_factory, names, separator, tag):
    lines = (
        separator.join(["q 1", "Q0", name, str(rank), str(9.5 - rank), *tag])
        for rank, name in enumerate(names, 1)
    )
    (found,) = read_run(write(tmp_path_factory.mktemp("run") / "a.run", "\n".join(lines))).items()
    assert (found[0], [p.document for p in found[1]], found[1][0].score) == ("q 1", names, 8.5)


@pytest.mark.parametrize("line", ["1 Q0 report 2023 1 9.5 my run", "1 Q0 a 1 nan run", "1 a 9.5"])
def test_a_trec_line_that_is_unclear_is_refused(line):
    with pytest.raises(ConfigError, match="line 1"):
        read_run(write("a.run", line))
