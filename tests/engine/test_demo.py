import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import polars as pl
import pymupdf
import pypdf
import pytest

from tests.support.product import DEMO, needs, read_lines
from tests.support.router import kinds


def test_pixel_only_values_are_missed_by_native_and_found_by_rag(run, demo):
    pixels = [row for row in read_lines(DEMO / "questions.jsonl") if row["source"] == "pixels"]
    assert len(pixels) == 12
    for row in pixels:
        path = DEMO / row["document"]
        layers = [page.get_text() for page in pymupdf.open(path)] + [
            p.extract_text() for p in pypdf.PdfReader(path).pages
        ]
        assert row["answer"].rstrip("%") not in " ".join(layers)
    ran = run(*demo)
    scores = ran.scores.filter(pl.col("source") == "pixels")
    assert scores.filter(arm="native")["accuracy"].to_list() == [0] * 12
    assert scores.filter(arm="rag")["accuracy"].to_list() == [1] * 12
    assert ran.report["comparisons"][0]["verdict"] == "b_better"
    assert "no language model" in ran.out
    assert {"experiment.yaml", "state.json", "replies.jsonl", "report.md"} <= {
        p.name for p in ran.folder.iterdir()
    }


def test_answers_cite_their_page_and_scope_is_optional(run, demo):
    def retrieved(*overrides):
        row = next(r for r in run(*demo, "scenario=single", *overrides).rows if r["case"] == "ferry-6")[
            "reply"
        ]
        assert row["citations"] == [{"document": "ferry-report.pdf", "page": 3}]
        return {passage["document"] for passage in row["passages"]}

    assert retrieved() == {"ferry-report.pdf"} != retrieved("system.scoped=false")


def test_page_images_for_a_server_that_takes_no_pdf(run, demo, router):
    run(*demo, "model=openai/gpt-5", "benchmark.where.id=kiln-1", "scenario.arms.native.context=pages")
    assert [part["type"] for part in router.chats[0]["messages"][0]["content"]] == ["image_url"] * 3 + [
        "text"
    ]


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [
        (["scenario=head-to-head", "model.name=small/text-only"], "takes no PDF files"),
        (["ingest=vision", "vision_model.name=small/text-only"], "takes no images"),
        (["model.name=openai/gpt5"], "Did you mean 'openai/gpt-5'"),
    ],
)
def test_an_unfit_model_is_refused_before_spending(run, demo, router, overrides, fix):
    assert fix in run(*demo, "model=openai/gpt-5", *overrides, status=2).err
    assert router.chats == []


def test_a_parsing_engine_lets_a_text_model_take_a_file(run, demo, router):
    arguments = [
        "scenario=head-to-head",
        "model=openai/gpt-5",
        "model.name=small/text-only",
        "benchmark.limit=1",
    ]
    ran = run(*demo, *arguments, "model.pdf_engine=cloudflare-ai")
    assert kinds(router.chats[0]) == {"file", "text"}
    assert "engine: cloudflare-ai" in ran.arm("native")["description"]


@pytest.fixture
def model_server(machine_env, project):
    program = shutil.which("transformers", path=Path(sys.executable).parent)
    needs(program and find_spec("uvicorn"), "transformers[serving] is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    name, url = "HuggingFaceTB/SmolLM2-135M-Instruct", f"http://127.0.0.1:{port}"
    with (project / "server.log").open("wb") as log:
        command = [program, "serve", name, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
        quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
        server = subprocess.Popen(command, env=machine_env | quiet, stdout=log, stderr=log)
    try:
        for _ in range(300):
            assert server.poll() is None, (project / "server.log").read_text(encoding="utf-8")
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/health")
                break
            time.sleep(1)
        yield [f"model.name={name}", f"model.base_url={url}/v1"]
    finally:
        server.kill()
        server.wait()


def test_demo_on_a_real_model_server(run, demo, model_server, whole):
    count = 32 if whole else 4
    for adapter, cases in (("openai-compatible", count), ("direct/openai", count // 4)):
        settings = ["model.api_key_env=null", "model.max_tokens=32", "run.concurrency=1"]
        ran = run(*demo, f"model={adapter}", *model_server, *settings, f"benchmark.limit={cases}")
        print(ran.out)
        for arm in ran.report["arms"].values():
            assert (arm["answered"], arm["failed"], arm["reused"], arm["cost_usd"]) == (cases, 0, 0, None)
            assert arm["input_tokens"] > cases * 50 and arm["output_tokens"] <= cases * 32
