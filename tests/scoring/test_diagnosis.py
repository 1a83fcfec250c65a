import pytest

from tests.support.page import expect_count
from tests.support.product import DEMO, questions, write
from tests.support.recordings import single
from tests.support.router import completion, text_of

CRIPPLED = """
import msgspec
from evalkit.systems import Embedded

class Crippled(Embedded):
    async def search(self, question, turn):
        return await super().search(msgspec.structs.replace(question, text="tours winter lid volunteers"), turn)

class Deaf(Embedded):
    async def answer(self, question, turn):
        return msgspec.structs.replace(await super().answer(question, turn), text="Not answerable")
"""


def causes(ran):
    found = ran.arm("rag")["diagnosis"]["causes"]
    assert sum(row["lost"] for row in found.values()) == pytest.approx(1 - ran.value(arm="rag"))
    return list(found)


def test_ocr_off(run, cli, demo, browse):
    ran = run(*demo, "scenario=diagnose", "ingest=text")
    assert causes(ran) == ["lost at ingest", "wrong even with gold evidence"]
    assert ran.arm("rag")["diagnosis"]["right_without_retrieval"] == 0
    before = ran.scores
    cli("rescore", ran.folder, status=0)
    assert ran.scores.equals(before)
    page = browse(ran.folder)
    page.select_option("#cause", "lost at ingest")
    expect_count(page, 12, 32)


def test_a_crippled_retriever(run, demo):
    write("crippled.py", CRIPPLED)
    ran = run(*demo, "scenario=diagnose", "system._target_=crippled.Crippled", "system.top_k=1")
    assert causes(ran)[0] == "not retrieved"


def test_a_model_that_ignores_its_context(run, demo, router):
    router.reply = lambda body: "Answer: Blue"
    ran = run(*demo, "scenario=diagnose", "model=openai/gpt-5")
    assert causes(ran) == ["wrong even with gold evidence", "answered the unanswerable"]
    assert ran.arm("stuffed")["reused"] == 32  # the same request as rag's, so paid once


def test_a_system_that_ignores_what_it_retrieved(run, demo):
    write("deaf.py", CRIPPLED)
    assert causes(run(*demo, "scenario=diagnose", "system._target_=deaf.Deaf"))[0] == "retrieved but misread"


def test_arms_that_cannot_run_are_left_out_with_a_reason(run, router):
    ran = run(*single(["A", "B"]), "scenario=diagnose")
    assert (list(ran.report["arms"]), causes(ran)) == (["closed_book", "rag"], ["cannot tell"])
    assert all(f"{arm} is left out" in ran.out for arm in ("stuffed", "long_context", "oracle"))


def test_a_long_document_fails_unless_it_is_cut_on_request(run, demo, router):
    arguments = [
        *demo,
        "scenario=diagnose",
        "model=openai/gpt-5",
        "model.context_tokens=200",
        "benchmark.where.id=ferry-1",
    ]
    assert run(*arguments, "system.top_k=1", status=3).arm("long_context")["failed"] == 1
    cut = run(*arguments, "system.top_k=1", "scenario.arms.long_context.cut_to_chars=20")
    assert cut.arm("long_context")["context_cut"] == 1
    assert "Skerry Ferries: annu\n\nQuestion" in text_of(router.chats[-1])


def test_closed_book_is_asked_what_it_knows_and_the_oracle_is_never_sent_nothing(run, cli, demo, router):
    router.reply = lambda body: "Answer: Not answerable"
    ran = run(*demo, "scenario=diagnose", "model=openai/gpt-5")
    bare = [text_of(body) for body in router.chats if text_of(body).startswith("Question")]
    assert len(bare) == 32 and not any("document" in text for text in bare)
    oracle = ran.arm("oracle")
    assert (oracle["answered"], oracle["skipped"], ran.value(arm="oracle")) == (27, 5, 0)
    assert "oracle is not scored on 5 cases" in ran.out
    assert ran.arm("rag")["diagnosis"]["right_without_retrieval"] == 0
    asked = len(router.chats)
    cli("resume", ran.folder, status=0)
    assert len(router.chats) == asked


def test_a_case_whose_page_does_not_exist_is_no_failure_of_the_oracle(run):
    write(
        "cases.csv",
        "id,question,answer,documents,pages\na,How long is the warranty?,36,kiln-manual.pdf,1\nb,Why?,x,kiln-manual.pdf,99",
    )
    table = ["+benchmark=table", "benchmark.path=cases.csv", f"benchmark.documents={DEMO}"]
    columns = ["benchmark.columns.documents=documents", "benchmark.columns.pages=pages"]
    ran = run(*table, *columns, "scenario=diagnose", "model=extractive")
    oracle = ran.arm("oracle")
    assert (oracle["failed"], oracle["skipped"], oracle["metrics"]["accuracy"]["n_with_failures"]) == (
        0,
        1,
        1,
    )
    run(*table, *columns, "scenario=diagnose", "model=extractive", "benchmark.where.id=b", status=0)


@pytest.mark.parametrize(
    ("instruction", "is_fair"),
    [
        ("Answer only from the provided context.", False),
        ("Answer only from context.", False),
        ("Use only the text above.", False),
        ("Use only what is in the knowledge base.", False),
        ("Antworte nur anhand des Dokuments; sonst Not answerable.", False),
        ("Case {{ number }} is in the document.", False),
        ("{% if not closed_book %} Use the context.{% endif %}", True),
        ("If you do not know then say Not answerable.", True),
    ],
)
def test_a_prompt_that_presumes_a_document_is_no_loss_for_closed_book(run, router, instruction, is_fair):
    router.reply = lambda body: "Not answerable"
    prompt = ["benchmark.columns.inputs.number=id", f"benchmark.prompt={{{{ question }}}} {instruction}"]
    ran = run(*single(["A"] * 30), "scenario=diagnose", *prompt)
    assert ran.report["comparisons"][0]["verdict"] == ("a_better" if is_fair else "undecided")
    assert ("{% if closed_book %}" in ran.out) != is_fair


def test_two_closed_book_models_under_one_such_prompt_are_compared(run, router):
    router.reply = lambda body: "A" if body["model"] == "openai/gpt-5" else "B"
    models = "model=openai/gpt-5,anthropic/claude-sonnet-4.5"
    ran = run("-m", *questions(30), models, "benchmark.prompt={{ question }} Use the context.")
    assert ran.report["comparisons"][0]["verdict"] == "a_better"


def test_a_reply_that_was_cut_off_is_not_blamed_on_its_evidence(run, demo, router):
    router.reply = lambda body: completion("", finish="length")
    ran = run(*demo, "scenario=diagnose", "model=openai/gpt-5")
    assert set(ran.arm("rag")["diagnosis"]["causes"]) - {"not retrieved"} == {"cut off by the token cap"}
