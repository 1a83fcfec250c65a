"""What went wrong on the real servers, with their recorded streams replayed through the fake."""

import json
import threading

import pytest

from tests.support.product import read_lines, shared
from tests.support.surfsense import DEMO_ON_IT, MODELS

on_the_older = pytest.mark.parametrize("fake", ["searchspaces"], indirect=True)
on_the_newer = pytest.mark.parametrize("fake", ["workspaces"], indirect=True)
ONE_CASE = [*DEMO_ON_IT, "benchmark.where.id=ferry-4"]


def recorded(name):
    return json.loads(shared("surfsense/faults", f"{name}.json").read_bytes())


def replay(fake, name, stored=None):
    """Every turn sends the recorded events. `stored` is the message that the server keeps."""
    events = json.loads(json.dumps(recorded(name)[0]["sse_trimmed"]).replace("gpt-5.4-mini", "gpt-5"))
    number = events[0]["data"].get("message_id")

    def turn(*_):
        text = (stored or "").format(chunk=min(fake.chunks))
        return events, {"id": number, "content": [{"type": "text", "text": text}]}

    fake.turn = turn
    return events


@on_the_newer
def test_a_cited_answer_is_right(run, fake):
    replay(fake, "W-label-after-answer", "MAIN says so [citation:{chunk}].\nAnswer: 2875 [citation:{chunk}]")
    ran = run(*ONE_CASE)
    assert (ran.value(), ran.value("cited_recall")) == (1, 1)


@on_the_newer
def test_labels_in_a_list_are_unknown_unless_they_also_stand_alone(run, fake):
    events = replay(fake, "W-comma-labels", "MAIN says so [1, 2].\nAnswer: 42")
    ran = run(*ONE_CASE)
    assert "cited_recall" not in ran.arm()["metrics"] and "as with [1, 2]" in ran.report["cautions"][0]
    events.insert(1, {"type": "text-delta", "id": "first", "delta": "See [1] and [2]."})
    text = "See [citation:{0}] and [citation:{1}].\n\nMAIN says so [1, 2].\nAnswer: 42"
    fake.turn = lambda *_: (
        events,
        {"id": 59, "content": [{"type": "text", "text": text.format(*fake.chunks)}]},
    )
    assert run(*ONE_CASE).value("cited_precision") == 0.5


@on_the_newer
def test_a_truncated_turn_is_counted(run, fake):
    replay(fake, "W-truncated", "MAIN says so")
    ran = run(*ONE_CASE)
    assert ran.arm()["truncated"] == 1 and "Raise the output limit" in ran.out


@on_the_newer
def test_a_pause_for_approval_fails_once_and_is_billed(run, cli, fake):
    replay(fake, "W-write-pauses")
    ran = run(*ONE_CASE, status=3)
    cli("resume", ran.folder, status=3)
    (chat,) = fake.sent("new_chat")
    assert "write_file" in chat.json["disabled_tools"] and "approve write_file" in ran.out
    assert (ran.arm()["retryable"], ran.report["spent_usd"]) == (0, pytest.approx(0.00024))


def test_no_credit_stops_the_run(run, fake):
    replay(fake, "W-no-credit" if fake.new else "S-no-credit")
    ran = run(*DEMO_ON_IT, "run.concurrency=1", status=3)
    assert (len(fake.sent("new_chat")), ran.report["spent_usd"]) == (
        1,
        0,
    ) and "Insufficient credits" in ran.err


@on_the_older
def test_a_context_overflow_is_not_retried(run, fake):
    replay(fake, "S-context-limit")
    ran = run(*ONE_CASE, status=3)
    assert (len(fake.sent("new_chat")), ran.arm()["failed"], ran.arm()["retryable"]) == (1, 1, 0)


@on_the_newer
def test_a_failed_turn_that_called_the_model_is_of_unknown_cost(run, fake):
    working = fake.turn
    replay(fake, "W-server-error-after-model-calls")
    turns = iter([fake.turn, working])
    fake.turn = lambda *arguments: next(turns)(*arguments)
    ran = run(*ONE_CASE)
    assert (ran.report["spent_usd"], ran.arm()["cost_usd"]) == (None, 0.00048) and "over $0.000480" in ran.out


def write_note(fake, **changes):
    note = json.loads(recorded("S-agent-writes-document")[-1]["response"])
    (space,), number = fake.spaces, next(fake.ids)
    fake.documents[number] = note | {"id": number, fake.key: space, "status": {"state": "ready"}} | changes


def on_turn(fake, number, action):
    turns = iter(range(100))
    fake.before_chat = lambda body: action() and None if next(turns) == number else None


def titles(fake):
    return [document["title"] for document in fake.documents.values()]


@on_the_older
def test_a_file_that_the_agent_is_seen_to_write_is_deleted_at_once(run, fake):
    working, seen = fake.turn, []

    def turn(*arguments):
        seen.append("notes.md" in titles(fake))
        events, message = working(*arguments)
        if len(seen) == 1:
            write_note(fake)
            events = recorded("S-agent-writes-document")[0]["sse_trimmed"] + events
        return events, message

    fake.turn = turn
    ran = run(*DEMO_ON_IT, "benchmark.limit=3", "run.concurrency=1")
    assert seen == [False] * 3 and "agent wrote notes.md" in ran.out and ran.report["cautions"] == []


def test_a_space_that_changes_during_the_run_fails_it(run, cli, fake):
    arguments = [*DEMO_ON_IT, "benchmark.limit=3"]
    on_turn(fake, 1, lambda: write_note(fake))
    ran = run(*arguments, status=1)
    assert "the space gained notes.md" in ran.out
    cli("rescore", ran.folder, status=1)
    assert "In an earlier run, SurfSense's agent wrote notes.md" in run(*arguments).out
    assert "notes.md" not in titles(fake)
    on_turn(fake, 2, lambda: fake.documents.pop(min(fake.documents)) and fake.chunks.clear())
    assert "the space lost ferry-report" in run(*arguments, status=1).out
    on_turn(
        fake,
        0,
        lambda: fake.documents[min(fake.documents)].update(content_hash="edited") or fake.chunks.clear(),
    )
    assert "had changes made to kiln-manual" in run(*arguments, status=1).out
    assert run(*arguments).arm()["answered"] == 3 and len(titles(fake)) == 4


def test_replies_from_a_space_that_changed_are_not_reused(run, fake):
    arguments = [*DEMO_ON_IT, "system.version=1"]
    run(*arguments, "benchmark.limit=1")
    on_turn(fake, 0, lambda: write_note(fake))
    run(*arguments, "benchmark.limit=3", status=1)
    assert len(fake.sent("new_chat")) == 3
    for _ in range(2):
        run(*arguments, "benchmark.limit=3")
        assert len(fake.sent("new_chat")) == 5


def test_a_persons_document_in_the_space_is_named_and_never_deleted(run, cli, fake):
    cli("warm", *DEMO_ON_IT, status=0)
    write_note(fake, title="mine.pdf", document_type="FILE")
    assert "mine.pdf" in cli("status", *DEMO_ON_IT, status=3).out
    assert "mine.pdf. Delete them there" in run(*ONE_CASE, status=3).err
    (space,) = fake.spaces
    assert "mine.pdf" in run(*ONE_CASE, f"system.space_id={space}").report["cautions"][0]
    assert "mine.pdf" in titles(fake)


@on_the_older
@pytest.mark.parametrize("concurrency", [1, 4])
def test_every_case_that_could_have_met_a_memory_note_is_marked(run, fake, concurrency):
    met, timers = set(), []

    def before_chat(body):
        if len(timers) < 6:  # the note lands in the background, during some later turn
            timers.append(
                threading.Timer(0.005 * len(timers), setattr, (fake, "memory", "The answer is ZEBRA."))
            )
            timers[-1].start()
            if len(timers) == 2:
                timers[-1].join()
        if fake.memory:
            met.add(body["user_query"])

    fake.before_chat = before_chat
    ran = run(*DEMO_ON_IT, f"run.concurrency={concurrency}")
    prompts = {
        case["question"]["id"]: case["question"]["prompt"] for case in read_lines(ran.folder / "cases.jsonl")
    }
    marked = {prompts[row["case"]] for row in ran.rows if row["reply"].get("caveats")}
    assert met and met <= marked and len(marked) < 32 and "memory note" in ran.report["cautions"][0]


def test_a_document_that_ingests_on_resume_has_its_cases_asked(run, cli, fake):
    extract = fake.extract
    fake.extract = lambda name, content: "" if name.startswith("kiln") else extract(name, content)
    assert "NOT READY" in cli("warm", *DEMO_ON_IT, status=3).out
    cli("status", *DEMO_ON_IT, status=3)
    ran = run(*DEMO_ON_IT)
    assert ran.arm()["failed"] == 9
    fake.extract = extract
    assert "could not ingest" not in cli("resume", ran.folder, status=0).out
    assert (ran.arm()["answered"], len(fake.sent("new_chat"))) == (32, 32)


def test_a_document_that_is_stuck_is_sent_again(run, cli, fake):
    fake.worker_runs = False
    ran = run(*ONE_CASE, "system.ingest_timeout_s=0.05", status=3)
    upload = fake.routes["POST /documents/fileupload"]
    fake.routes["POST /documents/fileupload"] = lambda request: (
        setattr(fake, "worker_runs", True) or upload(request)
    )
    cli("resume", ran.folder, "system.ingest_timeout_s=20", status=0)
    assert len(fake.sent("fileupload")) == 2


def test_ingests_that_share_a_space_are_not_compared(run, fake):
    ran = run("-m", *DEMO_ON_IT[:4], "ingest=text,ocr", "benchmark.limit=3")
    assert (len(fake.spaces), ran.report["comparisons"]) == (1, [])
    assert "which their system does not use" in ran.out and "ingest.ocr changes nothing" in ran.out
    builds = run("-m", *DEMO_ON_IT, "run.label=old,new", "benchmark.limit=3")
    assert len(builds.report["comparisons"]) == 1


@pytest.mark.parametrize("ingest", [["ingest=text"], ["ingest=vision", "vision_model=openai/gpt-5"]])
def test_teardown_needs_no_model(cli, fake, monkeypatch, ingest):
    cli("warm", *DEMO_ON_IT, *ingest, status=0)
    monkeypatch.setitem(MODELS, -3, "another-model")
    cli("teardown", "+benchmark=demo", "system=surfsense", *ingest, status=0)
    assert not fake.spaces


@on_the_newer
def test_passages_without_pages_have_no_page_metrics(run, fake):
    ran = run(*DEMO_ON_IT, "scenario=retrieval", "benchmark.retrieval_metric=hit@3")
    assert (ran.value("page_hit@1"), ran.value("locator_hit")) == (None, None) and ran.value("hit@3") > 0.5
