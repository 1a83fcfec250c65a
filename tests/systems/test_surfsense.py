import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

from tests.support.product import COMMAND, DEMO, SHARED, Ran, read_lines, shared, write_lines
from tests.support.surfsense import DEMO_ON_IT, PASSWORD, form_of


def test_warm_run_rerun_ab_and_teardown(run, cli, fake):
    cli("status", *DEMO_ON_IT, status=3)
    cli("warm", *DEMO_ON_IT, "system.upload_batch=3", status=0)
    cli("status", *DEMO_ON_IT, status=0)
    assert (len(fake.sent("fileupload")), fake.sent("new_chat")) == (2, [])
    ran = run(*DEMO_ON_IT)
    reply = next(row["reply"] for row in ran.rows if row["case"] == "kiln-1")
    assert reply["text"].startswith("Let me look that up.\n\n")
    assert reply["citations"][-1]["document"] == "kiln-manual.pdf" and "passages" not in reply
    assert (ran.value(), ran.arm()["models"], ran.arm()["ingest_cost_usd"]) == (
        1 / 32,
        ["openai/gpt-5"],
        None,
    )
    assert ran.arm()["cost_usd"] == pytest.approx(32 * 0.00048)
    chats = [request.json for request in fake.sent("new_chat")]
    assert len({chat["chat_id"] for chat in chats}) == 32 and not fake.threads
    assert all(
        {"update_memory", "web_crawl" if fake.new else "web_search"} <= set(chat["disabled_tools"])
        for chat in chats
    )
    assert all(len(chat["mentioned_document_ids"]) == 1 for chat in chats)

    run(*DEMO_ON_IT, "system.mentions=false")
    assert (len(fake.sent("fileupload")), len(fake.sent("new_chat"))) == (2, 64)
    assert "mentioned_document_ids" not in fake.sent("new_chat")[-1].json

    other = [*DEMO_ON_IT, "ingest=vision", "ingest.mode=premium"]
    assert "pictures were read by openai/gpt-5" in run(*other, "benchmark.limit=1").out
    form = form_of(fake.sent("fileupload")[-1])[0]
    assert (form["use_vision_llm"], form["processing_mode"]) == ("true", "premium")
    first, second = fake.spaces.values()
    assert re.fullmatch(r"eval-custom-\w{12}", second["name"]) and -3 in second["roles"].values()
    assert fake.new or first["roles"]["document_summary_llm_id"] == -3

    fake.spaces[0] = first | {"id": 0, "description": "A person's own, by the same name"}
    cli("teardown", *DEMO_ON_IT, status=0)
    assert list(fake.spaces) == [second["id"], 0]
    cli("teardown", *DEMO_ON_IT, "--all", status=0)
    assert (list(fake.spaces), fake.logins) == ([0], 1)
    kept = b"".join(path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file())
    assert not any(secret in kept for secret in (b"access-token", b"refresh-token", PASSWORD.encode()))
    assert [path.stat().st_mode & 0o077 for path in Path("user-cache").rglob("*.json")] == [0]
    if SHARED.is_dir():
        assert_requests_fit_openapi(fake)


def assert_requests_fit_openapi(fake):
    api = json.loads(shared("surfsense", fake.dialect, "openapi.json").read_bytes())

    def closed(schema):
        named = api["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        return named | {"additionalProperties": False, "components": api["components"]}

    for request in (
        r for r in fake.requests if r.token or r.method != "GET"
    ):  # detection probes both dialects
        route = next(p for p in api["paths"] if re.fullmatch(re.sub(r"\{\w+\}", r"\\d+", p), request.path))
        operation = api["paths"][route][request.method.lower()]
        queries = {
            p["name"]: p.get("required") for p in operation.get("parameters", ()) if p["in"] == "query"
        }
        assert (
            {name for name, required in queries.items() if required} <= request.query.keys() <= queries.keys()
        )
        if request.body:
            schema = closed(
                operation["requestBody"]["content"][request.headers["Content-Type"].partition(";")[0]][
                    "schema"
                ]
            )
            if request.body.startswith(b"{"):
                jsonschema.validate(request.json, schema)
            else:
                assert (
                    set(schema["required"]) - {"files"}
                    <= form_of(request)[0].keys()
                    <= schema["properties"].keys()
                )


@pytest.mark.parametrize("signed_in_by", ["password", "jwt"])
def test_an_expired_token_is_refreshed_once_at_concurrency_16(run, fake, monkeypatch, signed_in_by):
    if signed_in_by == "jwt":
        pair = fake.issue()
        monkeypatch.setenv("SURFSENSE_JWT", pair["access_token"])
        monkeypatch.setenv("SURFSENSE_REFRESH_TOKEN", pair["refresh_token"])
    turns = iter(range(100))
    fake.before_chat = lambda body: fake.access.clear() if next(turns) == 8 else None
    ran = run(*DEMO_ON_IT, "run.concurrency=16")
    assert (ran.arm()["answered"], len(fake.sent("refresh")), fake.logins) == (
        32,
        1,
        signed_in_by == "password",
    )
    assert all("citations" in row["reply"] for row in ran.rows)


def test_stream_errors_and_a_busy_thread_are_retried_in_new_threads(run, fake):
    faults = ["MOCK_CUT", "MOCK_429", "busy"]

    def misbehave(body):
        fault = faults and faults.pop()
        fake.threads[body["chat_id"]]["busy"] = fault == "busy"
        return fault

    fake.before_chat = misbehave
    ran = run(*DEMO_ON_IT, "benchmark.where.id=kiln-1")
    assert (ran.value(), len({request.json["chat_id"] for request in fake.sent("new_chat")})) == (1, 4)
    assert "WRONG" not in ran.rows[-1]["reply"]["text"]
    fake.before_chat = lambda body: "MOCK_AUTH"
    stopped = run(*DEMO_ON_IT, status=3)
    assert stopped.value() is None and "Incorrect API key" in stopped.err


def test_a_changed_pin_stops_the_run(run, fake):
    fake.before_chat = lambda body: fake.spaces[body[fake.key]]["roles"].update(
        chat_model_id=-1, agent_llm_id=-1
    )
    assert "mock-chat answered, not the pinned" in run(*DEMO_ON_IT, status=3).err


def test_parallel_jobs_log_in_once_and_take_turns_at_the_space(fake):
    models = ["openai/gpt-5", "google/gemini-2.5-pro", "mock-chat"]
    jobs = [
        subprocess.Popen([*COMMAND, *DEMO_ON_IT, f"model.name={m}", f"hydra.run.dir=r{n}"])
        for n, m in enumerate(models)
    ]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert [Ran(0, "", "", Path(f"r{n}")).arm()["models"] for n in range(3)] == [[model] for model in models]
    assert (fake.logins, len(fake.spaces), len(fake.sent("fileupload"))) == (1, 1, 1)


def test_duplicates_and_failed_documents_are_accounted_for(run, fake):
    shutil.copytree(DEMO, "copy")
    shutil.copy("copy/kiln-manual.pdf", "copy/same-bytes.pdf")
    Path("copy/same-text.pdf").write_bytes(Path("copy/kiln-manual.pdf").read_bytes() + b"\n")
    Path("copy/ferry-report.pdf").write_bytes(b"broken")
    rows = read_lines("copy/questions.jsonl")
    write_lines(
        "copy/questions.jsonl",
        [*rows, *(rows[8] | {"id": n, "document": f"same-{n}.pdf"} for n in ("bytes", "text"))],
    )
    ran = run(*DEMO_ON_IT, "benchmark.path=copy")
    assert (ran.arm()["answered"], ran.arm()["failed"]) == (26, 8)
    assert "could not ingest 1 documents (ferry-report.pdf" in ran.out and "such as same-text.pdf" in ran.out
    assert any("searches the whole space" in text for text in ran.report["warnings"])


def test_ingest_has_a_deadline_and_resumes_without_uploading_again(run, cli, fake):
    fake.worker_runs = False
    ran = run(*DEMO_ON_IT, "system.ingest_timeout_s=0.1", status=3)
    assert "background worker" in ran.err
    fake.worker_runs = True
    cli("resume", ran.folder, "system.ingest_timeout_s=60", status=0)
    assert len(fake.sent("fileupload")) == 1


def test_a_persons_memory_is_erased_only_on_request(run, cli, fake):
    fake.memory, fake.before_chat = "Likes tea.", lambda body: "MOCK_MEMORY"
    ran = run(*DEMO_ON_IT, "benchmark.limit=2", status=3)
    assert (fake.memory, fake.sent("new_chat")) == ("Likes tea.", [])
    cli("resume", ran.folder, "system.erase_memory=true", status=0)
    assert fake.memory == ""


def test_replies_are_reused_only_under_a_version(run, fake):
    for version in ("v1", "v1", "v2"):
        ran = run(*DEMO_ON_IT, "benchmark.limit=2", f"system.version={version}", "run.budget_usd=1")
    assert len(fake.sent("new_chat")) == 4
    assert "The budget cannot cover rag" in ran.out


def test_refusals_name_their_fix(run, fake, monkeypatch):
    assert "Did you mean 'openai/gpt-5'" in run(*DEMO_ON_IT, "model.name=openai/gpt5", status=2).err
    shutil.rmtree("user-cache")
    monkeypatch.setenv("SURFSENSE_USER_PASSWORD", "not-the-password")
    assert "Check the email and password" in run(*DEMO_ON_IT, status=3).err
    assert fake.logins == 2


@pytest.mark.parametrize("fake", ["workspaces"], indirect=True)
def test_a_personal_token(run, cli, fake, monkeypatch):
    fake.personal[1] = "ss_pat_0123456789"
    fake.spaces[77] = {"id": 77, "name": "Mine", "description": None, "roles": {}, "api_access_enabled": True}
    monkeypatch.setenv("SURFSENSE_JWT", fake.personal[1])
    assert "system.space_id, system.model_id" in run(*DEMO_ON_IT, status=2).err
    own = [*DEMO_ON_IT, "system.space_id=77", "system.model_id=-3"]
    assert run(*own).arm()["answered"] == 32
    cli("teardown", *own, status=0)
    assert list(fake.spaces) == [77]
