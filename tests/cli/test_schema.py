"""`evalkit schema`, checked with the jsonschema package."""

import json
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from evalkit.config.schema import config_schema
from evalkit.config.validation import SECTIONS
from tests.support.product import ROOT, write

CONF_FOLDERS = [ROOT / "conf", *ROOT.glob("examples/*/conf"), ROOT / "evalkit/workflows/starter_files/conf"]


@cache
def validator(group="experiment"):
    return Draft7Validator(config_schema(ROOT, group))


def load(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def test_the_command_prints_a_valid_schema_with_every_section(cli):
    schema = json.loads(cli("schema", status=0).out)
    Draft7Validator.check_schema(schema)
    assert set(SECTIONS) <= set(schema["properties"])
    concurrency = schema["definitions"]["RunSettings"]["properties"]["concurrency"]
    assert concurrency["default"] == 8 and "calls in flight" in concurrency["description"]
    assert "Did you mean system?" in cli("schema", "sytem", status=2).err.replace("'", "")


def test_every_shipped_example_and_starter_file_is_valid():
    validator().validate(load(ROOT / "conf/config.yaml"))
    files = [
        (path, path.relative_to(conf).parts[0]) for conf in CONF_FOLDERS for path in conf.glob("*/**/*.yaml")
    ]
    assert len(files) > 60
    for path, group in files:
        if group != "hydra":  # these hold the settings of Hydra's own plugins
            assert validator(group).is_valid(load(path)), path
        if path.read_text(encoding="utf-8").startswith("# @package _global_"):
            assert validator().is_valid(load(path)), path


def test_records_are_valid(cli, run):
    cli("init", status=0)
    write("many.csv", "question,answer\n" + "".join(f"How many days {n}?,3\n" for n in range(30)))
    run("+experiment=my-eval")
    table = [
        "+benchmark=table",
        "benchmark.path=many.csv",
        "benchmark.documents=documents",
        "model=extractive",
    ]
    run("-m", *table, "system.top_k=1,2")
    run("tune", *table, "system.top_k=1,2")
    records = [*Path("outputs").rglob("*.yaml"), *ROOT.glob("tests/fixtures/format-1/**/experiment.yaml")]
    assert len(records) > 8
    for path in records:
        validator().validate(load(path))


@pytest.mark.parametrize(
    "text",
    [
        "run: {concurrency: '${oc.env:JOBS}', budget_usd: '???', label: 2024}",
        "run: ${other}",
        "gate: {floors: {pass: '${x}'}, must_pass: [1, a, '${x}'], arms: rag}",
        "benchmark: {path: [a.csv, b.csv], columns: {answer: null, slices: topic, inputs: {a: b}}}",
        "benchmark: {scorers: {answer: null, mine: 'my:metric', pages: {k: [1]}}}",
        "benchmark: {scorers: {mine: {_target_: my.metric, share: false}}}",
        "system: {_target_: my_eval.System, anything: 1}",
        "system: {chunk_size: 500, embedder: {provider: openai}}",
        "judge: {pairwise: {criteria: Short, arms: [rag, native]}}",
        "generate: {kinds: [fact, table]}",
        "third_system: {url: 'http://127.0.0.1'}",
    ],
)
def test_what_people_write_is_valid(text):
    validator().validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("group", "text"),
    [
        ("experiment", "benchmrk: {limit: 3}"),
        ("experiment", "benchmrk: {_target_: evalkit.benchmarks.Table}"),
        ("experiment", "run: {concurency: 3}"),
        ("experiment", "run: {concurrency: many}"),
        ("experiment", "run: {concurrency: 0}"),
        ("experiment", "run: {retry: {atempts: 3}}"),
        ("experiment", "system: {chunk_sise: 500}"),
        ("experiment", "system: {retriever: bm52}"),
        ("experiment", "system: {_target_: evalkit.systems.Htp}"),
        ("experiment", "system: {_target_: evalkit.systems.Http, chunk_size: 500}"),
        ("experiment", "judge_model: {temperature: [0]}"),
        ("experiment", "benchmark: {columns: {qestion: q}}"),
        ("experiment", "benchmark: {checks: {a: {check: include}}}"),
        ("experiment", "benchmark: {scorers: {pages: {kk: [1]}}}"),
        ("experiment", "scenario: {arms: {a: {contxt: text}}}"),
        ("experiment", "gate: {floors: {pass: high}}"),
        ("experiment", "generate: {kinds: [fakt]}"),
        ("experiment", "defaults: table"),
        ("system", "{defaults: [http], ulr: x}"),
        ("scenario", "{name: a, arm: {}}"),
        ("judge", "rubric: {scale: two}"),
    ],
)
def test_misspelt_keys_and_wrong_types_are_not(group, text):
    assert not validator(group).is_valid(yaml.safe_load(text))


def test_a_projects_own_class_may_have_any_key(cli):
    write("conf/system/mine.yaml", "_target_: my_eval.System\ndepth: 1\n")
    own = Draft7Validator(json.loads(cli("schema", status=0).out))
    assert own.is_valid({"system": {"depth": 2}}) and not validator().is_valid({"system": {"depth": 2}})
    assert not own.is_valid({"model": {"depth": 2}})
    write("conf/system/mine.yaml", "a: [")
    assert "mine.yaml" in cli("schema", status=2).err


def test_an_editors_comment_is_not_an_options_description(cli):
    header = "# @package _global_\n# yaml-language-server: $schema=../../experiment.schema.json\n# Mine.\n"
    write("conf/experiment/mine.yaml", header + "defaults: [override /benchmark: demo]\n")
    listed = cli("list", "experiment", status=0).out
    assert "Mine." in listed and "yaml-language-server" not in listed
    assert "name: demo" in cli("+experiment=mine", "--cfg", status=0).out
