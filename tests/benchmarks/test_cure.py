from pathlib import Path

import pytest

from tests.support.product import write_lines
from tests.support.surfsense import EMAIL, PASSWORD, FakeSurfSense


@pytest.fixture
def cure():
    for discipline, word in (("dermatology", "eczema"), ("genetics", "allele")):
        Path("cure", discipline).mkdir(parents=True)
        passages = {
            word: f"About {word}.",
            f"{word}-twin": f"About {word}.",
            "both": "A passage that recurs.",
        }
        write_lines(
            f"cure/{discipline}/corpus.jsonl",
            ({"_id": key, "title": "", "text": text} for key, text in passages.items()),
        )
        write_lines(
            f"cure/{discipline}/qrels.jsonl",
            ({"query-id": "1", "corpus-id": name, "score": "2"} for name in (word, f"{word}-twin")),
        )
        for language, text in (("en", f"{word}?"), ("fr", "quoi?")):
            write_lines(
                f"cure/{discipline}/queries-{language}.jsonl",
                [{"_id": "1", "text": text, "expertise": "layman"}],
            )
    return ["+benchmark=cure", "benchmark.path=cure", "benchmark.disciplines=[dermatology,genetics]"]


def test_languages_and_disciplines(run, cure):
    ran = run(*cure, "benchmark.languages=[en,fr]")
    assert {name: arms["rag"]["value"] for name, arms in ran.report["slices"]["language"].items()} == {
        "en": 1,
        "fr": 0,
    }
    assert ran.arm()["facts"]["chunks"] == 5
    assert "Did you mean 'pulmonology'" in run(*cure, "benchmark.disciplines=pulmonary", status=2).err


@pytest.mark.parametrize("dialect", ["workspaces", "searchspaces"])
def test_on_surfsense_each_passage_is_a_file(run, cure, monkeypatch, dialect):
    fake = FakeSurfSense(dialect)
    for name, value in {"API_BASE": fake.url, "USER_EMAIL": EMAIL, "USER_PASSWORD": PASSWORD}.items():
        monkeypatch.setenv(f"SURFSENSE_{name}", value)
    if fake.new:
        assert run(*cure, "system=surfsense").value("ndcg@10") == 1
    else:
        assert "only citations can be observed" in run(*cure, "system=surfsense", status=2).err
        cited = run(
            *cure,
            "system=surfsense",
            "scenario=single",
            "benchmark.metric=cited_recall",
            "model=openai/gpt-5",
        )
        assert cited.value("cited_recall") == 1 and "ndcg@10" not in cited.arm()["metrics"]
    assert len(fake.documents) == 3
    fake.close()
