import json

import pytest

from evalkit.stats.paired import mcnemar
from tests.support.product import questions, shared, write_lines
from tests.support.recordings import recording, single, versus
from tests.support.router import completion, kinds


@pytest.mark.parametrize("name", ["raw.jsonl", "raw_post_retry.jsonl"])
def test_importing_the_published_run(cli, name):
    expected = json.loads(shared("recorded-run/expected.json").read_bytes())[name]
    ran = cli("import", shared("recorded-run", name), "r", folder="r", status=0)
    for arm, figures in expected["arms"].items():
        ours, accuracy = ran.arm(arm), ran.arm(arm)["metrics"]["accuracy"]
        assert all(ours[key] == figures[key] for key in ("cases", "answered", "failed", "truncated"))
        assert [accuracy[key] for key in ("value", "failures_as_wrong", "se")] == pytest.approx(
            [
                figures[key]
                for key in ("accuracy_answered", "accuracy_failures_as_wrong", "se_clustered_by_document")
            ]
        )
    comparisons = {(c["a"], c["b"]): c for c in ran.report["comparisons"]}
    assert len(comparisons) == 15
    for key in ("pairs_both_answered", "pairs_failures_as_wrong"):
        for pair in expected[key]:
            view = comparisons[pair["a"], pair["b"]]
            view = view["failures_as_wrong"] if "wrong" in key else view
            assert all(view[k] == pair[k] for k in ("n", "a_only", "b_only"))
            assert (view["delta"], view["se"], mcnemar(view["a_only"], view["b_only"])) == pytest.approx(
                (pair["delta"], pair["se_clustered_by_document"], pair["p_mcnemar_exact"])
            )
    assert {c["verdict"] for c in comparisons.values()} == {"undecided"}
    assert comparisons["native_pdf", "surfsense_agentic"]["sign_flips"]
    assert "the sign flips" in ran.out
    assert ran.arm("surfsense_agentic")["cost_usd"] is None


def test_a_lead_that_comes_only_from_failures_names_no_winner(run):
    (comparison,) = run(*versus(["A"] * 20 + [None] * 20, ["A"] * 40)).report["comparisons"]
    assert comparison["failures_as_wrong"]["p_adjusted"] < 0.001
    assert (comparison["n"], comparison["delta"], comparison["verdict"]) == (20, 0, "undecided")


def test_an_undecided_verdict_says_what_it_could_have_found(run):
    ran = run(*versus(list("AB" * 50), list("AABB" * 25)))
    variance = 50 / 99 + 2 / 100  # 50 disagreements in 100 cases, and an unseen one each way
    needed = variance * ((1.96 + 0.8416) / 0.05) ** 2
    assert ran.report["comparisons"][0]["cases_for_5_points"] == pytest.approx(needed, abs=1)
    assert "could have detected a gap of about 20" in ran.out


def test_repeats_are_averaged_within_a_case(run):
    arguments = single(["A"] * 10)
    write_lines(
        "replies.jsonl",
        ({"id": f"q{n}", "repeat": r, "reply": "AAB"[r]} for n in range(10) for r in range(3)),
    )
    figure = run(*arguments, "run.repeats=3").arm()["metrics"]["accuracy"]
    assert (figure["n"], figure["value"]) == (10, pytest.approx(2 / 3))


def test_sweep_leaderboard_pareto_front_and_break_even(run, demo, router):
    costs = {"image_url": 0.5, "file": 0.11, "text": 0.01}
    router.reply = lambda body: completion(
        "Not answerable", next(c for kind, c in costs.items() if kind in kinds(body))
    )
    arguments = ["scenario=cost-arbitrage", "ingest=vision", "model=openai/gpt-5,openai/gpt-5.4-mini"]
    (board,) = run("-m", *demo, *arguments).report["leaderboards"]
    assert {name: row["jobs"] for name, row in board["rows"].items()} == {
        "0/native": ["0", "1"],
        "0/rag": ["0"],
        "1/rag": ["1"],
    }
    assert board["rows"]["1/rag"]["factors"]["model.name"] == "openai/gpt-5.4-mini"
    assert len(board["comparisons"]) == 3
    assert board["pareto_front"] == ["0/rag", "1/rag"]
    assert board["break_even"][0] == {"a": "0/rag", "b": "0/native", "questions": 20}


def test_runs_are_paired_by_id_and_only_on_the_same_gold(run, cli):
    arguments = single(["A"] * 30)
    run(*arguments, folder="all/good")
    rows = [{"id": f"q{n}", "question": f"Question {n}?", "answer": "A"} for n in range(30)]
    write_lines("questions.jsonl", rows[::-1])
    run(*arguments, f"system.path={recording('poor', 'AB' * 15)}", folder="all/poor")
    write_lines("questions.jsonl", [*rows[1:], rows[0] | {"answer": "B"}])
    run(*arguments, folder="all/other-gold")
    ran = cli("report", "all", folder="all", status=0)
    assert [(c["a"], c["b"], c["delta"], c["verdict"]) for c in ran.report["comparisons"]] == [
        ("good/rag", "poor/rag", pytest.approx(0.5), "a_better")
    ]
    assert "not paired" in ran.out


def test_shipped_experiments(run, cli, demo):
    assert list(run("+experiment=demo-ingest").report["leaderboards"][0]["rows"]) == ["1/rag", "0/rag"]
    assert cli("+experiment=model-sweep", "--cfg", status=0).out.count("format: 1") == 3
    assert (
        "name: table"
        in cli(
            "+experiment=cheap-rag-vs-opus", *questions(1), "~benchmark.max_documents", "--cfg", status=0
        ).out
    )
