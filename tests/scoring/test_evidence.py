import csv
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.records import Case, Gold, Passage, Question, Reply
from evalkit.scoring import Evidence
from tests.support.chunking import offset_recall, ranked_chunks
from tests.support.office import paragraph, picture_of, write_docx
from tests.support.product import shared, write, write_lines
from tests.support.router import text_of

QUOTE = "Either party may end the agreement by giving 90 days' written notice."
OTHER = "The deposit is held in a separate account until the keys are returned."


def scored(quotes, *passages):
    case = Case(Question("q", "?"), Gold(quotes=tuple(quotes)))
    scores = Evidence().score(case, Reply(passages=[Passage("", text) for text in passages]))
    return {name.removeprefix("evidence_"): score.value for name, score in scores.items()}


def size(text):
    return sum(map(str.isalnum, text))


@pytest.mark.parametrize(
    "passages",
    [
        ["EITHER  party may end the agree-\nment by giving 90\u00a0days’ writ\u00adten notice"],
        [
            "## Notice\n\n- **Either party** may end the [agreement](https://x.org/a_(b)) by giving `90` days' written notice"
        ],
        ["<p>Either party may <b>end</b> the agreement by giving 90 days&#39; written&nbsp;notice.</p>"],
        ["| Either party may end the agreement | by giving ９０ days' written notice |"],
        [f"{OTHER} Either party may end the agr", "eement by giving 90 days' written notice. More."],
        ["ice. And so on.", f"{OTHER} Either party may end the agreement by giving 90 days' written not"],
        ["Either party may end the agreement[12] by giving 90 days' written notice."],
        ["So. Ei", "ther party may end the agreement by", "by giving 90 days' written notice."],
        [
            "Lease\n\nEither party may end the agreement",
            "source: lease.md\nby giving 90 days' written notice.",
        ],
        ["Either party may end the agreement\n\nPage 3 of 9\n\nby giving 90 days' written notice."],
        ["Terms\n1. Either party may end the agreement\n2. by giving 90 days' written notice."],
    ],
)
def test_a_quote_is_found_however_it_was_parsed_and_cut(passages):
    assert scored([QUOTE], *passages)["recall"] == 1


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        (QUOTE, QUOTE.replace("90", "30")),
        (QUOTE, "Either party may end the agreement at once, in a case of fraud."),
        (QUOTE, f"{OTHER} Either"),
        ("Annual leave entitlement is 25 days.", "# Annual leave entitlement\n\nAsk your manager."),
        ("Paris", "A comparison of methods."),
        ("90 days", "The period is 190 days."),
        ("The fee is 90", "The fee is 900 euros."),
        ("कि", "का"),
    ],
)
def test_a_passage_that_says_something_else_holds_nothing(quote, passage):
    assert scored([quote], passage) == {"recall": 0, "precision": 0, "mrr": 0}


def test_the_three_metrics():
    half = "Either party may end the agreement"
    assert scored([QUOTE, QUOTE.upper()], OTHER, half, half) == {
        "recall": size(half) / size(QUOTE),
        "precision": size(half) / size(OTHER + half + half),
        "mrr": 0.5,
    }
    assert scored(["90 days"], "| 1 | 90 days |")["recall"] == 1
    assert (
        scored(["北京是中华人民共和国的首都。"], "众所周知，北京是中华人", "民共和国的首都。")["recall"] == 1
    )
    assert (scored([QUOTE]), scored([QUOTE], "")) == ({"recall": 0, "precision": 0, "mrr": 0}, {})


@given(st.integers(0, 10**6), st.integers(40, 300))
def test_all_of_a_documents_chunks_hold_all_of_any_quote(seed, chunk_size):
    chance = random.Random(seed)
    text = " ".join("".join(chance.choices("abcdéñж", k=chance.randint(2, 9))) for _ in range(200))
    start = chance.randrange(len(text) - 400)
    chunks = [text[n : n + chunk_size] for n in range(0, len(text), chunk_size)]
    chance.shuffle(chunks)
    assert scored([text[start : start + chance.randint(40, 400)]], *chunks)["recall"] == 1


@pytest.mark.parametrize("chunk_size", [300, 1200])
def test_recall_by_text_agrees_with_recall_by_offsets(chunk_size):
    rows = list(ranked_chunks(shared("chunking"), chunk_size))
    by_offsets = sum(map(offset_recall, rows)) / len(rows)
    by_text = sum(scored(row.quotes, *row.texts)["recall"] for row in rows) / len(rows)
    print(f"{chunk_size}: by offsets {by_offsets:.4f}, by text {by_text:.4f}")
    assert len(rows) == 220 and by_text == pytest.approx(by_offsets, abs=0.01)


def test_a_ranking_of_chunks_is_scored_by_quotes_alone(run):
    folder = shared("chunking")
    with (folder / "questions_df.csv").open(encoding="utf-8") as file:
        write_lines(
            "gold.jsonl", [row for row in csv.DictReader(file) if row["corpus_id"] == "state_of_the_union"]
        )
    table = [
        "+benchmark=table",
        "benchmark.path=gold.jsonl",
        f"benchmark.documents={folder / 'corpora/state_of_the_union.md'}",
    ]
    ran = run(
        *table,
        "benchmark.columns.evidence=references",
        "scenario=retrieval",
        "system.chunk_size=300",
        "system.top_k=5",
    )
    assert ran.report["primary_metric"] == "evidence_recall" and 0.6 < ran.value("evidence_recall") < 0.95
    assert max(len(row["reply"]["passages"]) for row in ran.rows) == 5 and "in no document" not in ran.out


def test_ragas_contexts_work_as_they_are_and_leave_baselines_valid(run, cli):
    row = {
        "user_input": "Notice?",
        "reference": "90 days",
        "response": "90 days",
        "retrieved_contexts": [QUOTE],
    }
    recorded = ["+benchmark=table", "benchmark.path=set.jsonl", "system=recorded", "system.path=set.jsonl"]
    write_lines("set.jsonl", [row])
    before = run(*recorded)
    write_lines("set.jsonl", [row | {"reference_contexts": [f"<1-hop>\n\n{QUOTE}", f"<2-hop>\n\n{OTHER}"]}])
    ran = run(*recorded)
    assert ran.value("evidence_recall") == size(QUOTE) / size(QUOTE + OTHER)
    assert "applies to 1 cases, against 1" in cli("compare", before.folder, ran.folder, status=0).out


def test_a_quote_in_no_document_and_passages_with_no_text_are_named(run):
    write("docs/lease.md", QUOTE)
    write("gold.csv", f"id,question,answer,quote\na,Notice?,90,{QUOTE}\nb,Deposit?,x,{OTHER}\n")
    write_lines("replies.jsonl", [{"id": name, "reply": "90", "passages": ["lease.md"]} for name in "ab"])
    table = [
        "+benchmark=table",
        "benchmark.path=gold.csv",
        "benchmark.documents=docs",
        "benchmark.columns.evidence=quote",
    ]
    ran = run(*table, "system=recorded", "system.path=replies.jsonl")
    assert "1 of 2 quotes are in no document" in ran.out and "in case b" in ran.out
    assert "evidence_recall" not in ran.arm()["metrics"] and "no evidence_recall on 2 cases" in ran.out


def test_a_quote_in_an_unread_picture_is_lost_at_ingest(run):
    body = paragraph("Rules of the gate") + '<w:p><w:r><a:blip r:embed="image"/></w:r></w:p>'
    write_docx(Path("docs/a.docx"), body, image=picture_of("The gate code is 4711"))
    write(
        "gold.csv", "question,answer,quote,file\nWhat is the gate code?,4711,The gate code is 4711,a.docx\n"
    )
    columns = ["benchmark.columns.evidence=quote", "benchmark.columns.documents=file"]
    ran = run(
        "+benchmark=table",
        "benchmark.path=gold.csv",
        "benchmark.documents=docs",
        *columns,
        "scenario=diagnose",
        "model=extractive",
    )
    assert (
        ran.scores.filter(arm="rag")["cause"].to_list() == ["lost at ingest"] and "set ingest=ocr" in ran.out
    )


def test_quotes_serve_the_oracle_and_the_causes(run, router):
    write("docs/lease.md", f"{QUOTE}\n\n{OTHER}")
    gold = [
        {"id": "misread", "question": "How many days of notice?", "answer": "90", "quotes": [QUOTE]},
        {
            "id": "missed",
            "question": "Where is the written guarantee?",
            "answer": "account",
            "quotes": [OTHER],
        },
        {
            "id": "stale",
            "question": "Are pets allowed?",
            "answer": "cats",
            "quotes": ["Only cats may be kept."],
        },
    ]
    write_lines("gold.jsonl", gold)
    oracle_saw = []

    def reply(body):
        if "Use the passages" in text_of(body) or "[S1" not in text_of(body):
            return "Answer: nothing"
        oracle_saw.append(text_of(body))
        return f"Answer: {next(row['answer'] for row in gold if row['question'] in text_of(body))}"

    router.reply = reply
    table = [
        "+benchmark=table",
        "benchmark.path=gold.jsonl",
        "benchmark.documents=docs",
        "benchmark.columns.evidence=quotes",
    ]
    ran = run(*table, "scenario=diagnose", "system.chunk_size=80", "system.chunk_overlap=0", "system.top_k=1")
    causes = dict(ran.scores.filter(arm="rag").select("case", "cause").rows())
    assert causes == {"misread": "retrieved but misread", "missed": "not retrieved", "stale": "cannot tell"}
    assert ran.value(arm="oracle") == 1 and not any(QUOTE in text and OTHER in text for text in oracle_saw)
    assert json.dumps(QUOTE)[1:20] in (ran.folder / "cases.jsonl").read_text(encoding="utf-8")
