import hashlib
import json
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import ir_measures
import pytest

from tests.support.product import read_lines, shared, write, write_lines

OURS = {
    "ndcg_cut_10": "ndcg@10",
    "recall_10": "recall@10",
    "recall_100": "recall@100",
    "P_10": "precision@10",
}
OURS |= {"map_cut_100": "map@100", "recip_rank": "mrr", "map": "map", "success_5": "hit@5"}
MEASURES = f"benchmark.scorers.ranking.measures=[{','.join(OURS.values())}]"


def collection(folder, documents, queries, judgments):
    rows = ["query-id\tcorpus-id\tscore", *("\t".join(map(str, row)) for row in judgments)]
    write(f"{folder}/qrels/test.tsv", "\n".join(rows))
    for name, texts in (("corpus", documents), ("queries", queries)):
        write_lines(f"{folder}/{name}.jsonl", ({"_id": key, "text": text} for key, text in texts.items()))
    return ["+benchmark=beir", f"benchmark.path={folder}"]


def test_scifact_and_its_exported_run(run):
    scifact = ["+benchmark=beir", f"benchmark.path={shared('beir-scifact')}"]
    ran = run(*scifact, "run.repeats=2")
    assert ran.value("ndcg@10") >= 0.67
    assert ran.arm()["retrieval"]["stable"] == 1 and ran.arm()["retrieval"]["tokens"] > 10_000
    rows = [line.split() for line in shared("beir-scifact/qrels/test.tsv").read_text().splitlines()[1:]]
    judgments = [ir_measures.Qrel(query, document, int(grade)) for query, document, grade in rows]
    exported = ir_measures.read_trec_run(str(ran.folder / "rag.trec"))
    assert (ir_measures.RR @ 10).calc_aggregate(judgments, exported) == pytest.approx(ran.value("mrr@10"))
    again = run(*scifact, "system=recorded", f"system.path={ran.folder}/rag.trec")
    assert again.value("ndcg@10") == pytest.approx(ran.value("ndcg@10"))


def test_a_recorded_run_reproduces_the_reference_per_query(run):
    folder = shared("beir-scifact")
    ran = run(
        "+benchmark=beir",
        f"benchmark.path={folder}",
        "system=recorded",
        f"system.path={folder}/reference/bm25.run",
        MEASURES,
    )
    expected = json.loads((folder / "reference/bm25.expected.json").read_bytes())["per_query"]
    assert len(ran.scores) == len(expected) == 300
    for row in ran.scores.iter_rows(named=True):
        assert {name: row[OURS[name]] for name in expected[row["case"]]} == pytest.approx(
            expected[row["case"]]
        )


@pytest.mark.parametrize(
    ("output", "qrels", "results", "overrides"),
    [
        ("aq", "test", "test", []),
        ("aqc", "test", "trunc", []),
        ("aqcM", "test", "trunc", ["system.top_k=100"]),
        ("aql", "rel_level", "test", ["benchmark.scorers.ranking.relevant_from=2"]),
    ],
)
def test_trec_evals_own_results(run, output, qrels, results, overrides):
    rows = [line.split() for line in shared("trec_eval", f"qrels.{qrels}").read_text().splitlines()]
    arguments = collection(
        "c", {}, {row[0]: "?" for row in rows}, [(q, document, grade) for q, _, document, grade in rows]
    )
    ran = run(
        *arguments,
        "system=recorded",
        f"system.path={shared('trec_eval', f'results.{results}')}",
        MEASURES,
        *overrides,
    )
    lines = (line.split() for line in shared("trec_eval", f"out.test.{output}").read_text().splitlines())
    expected = [(OURS[name], topic, float(value)) for name, topic, value in lines if name in OURS]
    assert len(expected) >= 3 * len(OURS)
    for name, topic, value in expected:
        ours = ran.value(name) if topic == "all" else ran.scores.filter(case=topic)[name].item()
        assert ours == pytest.approx(value, abs=5.1e-5), (name, topic)


def test_a_mix_has_the_same_ledger_twice_and_keeps_it_as_a_prefix(run, cli):
    paths = [
        f"benchmark.paths.scifact={shared('beir-scifact')}",
        f"benchmark.paths.dbpedia={shared('beir-dbpedia-subset')}",
    ]
    mix = ["+benchmark=beir", *paths, "benchmark.corpus_limit=1500", "benchmark.limit=20"]
    cli("status", *mix, "benchmark.ledger=one.json", status=3)
    small = run(*mix, "benchmark.ledger=one.json")
    shutil.rmtree("outputs/store")
    run(*mix, "benchmark.ledger=two.json")
    assert Path("one.json").read_bytes() == Path("two.json").read_bytes()
    large = run(*mix, "benchmark.ledger=two.json", "benchmark.limit=40")
    one, two = (json.loads(Path(name).read_bytes()) for name in ("one.json", "two.json"))
    for key in ("cases", "documents"):
        assert len(two[key]) > len(one[key]) and two[key][: len(one[key])] == one[key]
    assert Counter(large.scores["subset"]) == {"scifact": 20, "dbpedia": 20}
    relevant = {
        name
        for case in read_lines(large.folder / "cases.jsonl")
        for name, grade in case["gold"]["documents"].items()
        if grade
    }
    assert relevant <= set(two["documents"]) and len(two["documents"]) <= 1500
    assert "not comparable with full-corpus" in large.out
    assert run(*mix, "benchmark.ledger=two.json").scores.equals(small.scores)
    assert "other seed" in run(*mix, "benchmark.ledger=two.json", "benchmark.seed=1", status=2).err


def test_download_status_warm_require_ready_and_rebuild(run, cli, serve):
    judgments = [("1", "a", 1), ("2", "b", 0), ("3", "gone", 1), ("4", "b", 1)]
    collection(
        "tiny",
        {"a": "red fox", "b": "blue whale"},
        {"1": "fox", "2": "x", "3": "y", "4": "nothing"},
        judgments,
    )
    content = Path(shutil.make_archive("tiny", "zip", ".", "tiny")).read_bytes()
    server = serve(lambda request: content)
    tiny = [
        "+benchmark=beir",
        "benchmark.datasets=SciFact",
        "benchmark.slice=mine",
        f"benchmark.url={server.url}",
    ]
    tiny.append(f"benchmark.checksums.scifact=md5:{hashlib.md5(content).hexdigest()}")
    assert "has yet to download" in cli("status", *tiny, status=3).out
    assert "evalkit warm" in run(*tiny, "run.require_ready=true", status=2).err
    assert server.requests == []
    cli("warm", *tiny, status=0)
    assert "ledger" in cli("status", *tiny, status=0).out
    ran = run(*tiny, "run.require_ready=true")
    assert (ran.value("ndcg@10"), "indexes_built" in ran.state["stages"]["ingest"]) == (0.5, False)
    assert [ran.state["dataset"][f"dropped_{kind}"] for kind in ("impossible", "unverifiable")] == [1, 1]
    assert run(*tiny, "run.rebuild=true").state["stages"]["ingest"]["indexes_built"] == 1


def test_short_chinese_terms_and_either_form_of_vietnamese(run):
    documents = {
        "zh": "请检查电池和水泵。",
        "vi": unicodedata.normalize("NFD", "Liều dùng thuốc"),
        "other": "Lieu dung",
    }
    queries = {"1": "电池", "2": "泵", "3": unicodedata.normalize("NFC", "THUỐC")}
    assert (
        run(*collection("c", documents, queries, [("1", "zh", 1), ("2", "zh", 1), ("3", "vi", 1)])).value(
            "ndcg@10"
        )
        == 1
    )


def test_qrels_columns_are_found_by_name_and_a_null_query_is_refused(run):
    arguments = collection("c", {"10": "fox", "1": "owl"}, {"1": "fox"}, [])
    write("c/qrels/test.tsv", "Score\tnote\tcorpus_id\tquery_id\t\n2.0\tx\t10\t1\t")
    assert run(*arguments).value("ndcg@10") == 1
    write_lines("c/queries.jsonl", [{"_id": "1", "text": None}])
    assert "'text' is null" in run(*arguments, status=2).err


def test_a_search_that_ignores_its_query_is_pointed_out(run):
    queries = {str(n): "fox" for n in range(12)}
    assert (
        "nearly every query"
        in run(*collection("c", {"a": "fox"}, queries, [(q, "a", 1) for q in queries])).out
    )


def test_squad_ranks_and_answers(run, router):
    squad = ["+benchmark=squad", f"benchmark.path={shared('squad-v2')}"]
    ranked = run(*squad)
    assert (ranked.arm()["cases"], ranked.state["dataset"]["dropped_impossible"]) == (417, 490)
    assert ranked.value("hit@3") > 0.85
    router.reply = lambda body: "Answer: The Kingdom of France!"
    asked = read_lines(ranked.folder / "cases.jsonl")[0]
    assert asked["gold"]["answers"] == ["France"]
    answered = run(*squad, "scenario=single", f"benchmark.where.id='{asked['question']['id']}'")
    assert (answered.value("f1"), answered.value("exact_match")) == (0.5, 0)
    router.reply = lambda body: "Answer: Not answerable"
    assert run(*squad, "scenario=closed-book", "benchmark.impossible=true").value("f1") == pytest.approx(
        490 / 907
    )


@pytest.mark.parametrize("name", ["beir-mix-200", "beir-mix-600"])
def test_presets(cli, name):
    record = cli(f"+benchmark={name}", "--cfg", status=0).out
    assert all(line in record for line in (f"limit: {name[-3:]}", "corpus_limit: 6000", "task: search"))
