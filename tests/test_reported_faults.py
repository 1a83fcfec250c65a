"""A small input for each kind of fault that users of other tools have reported, with its right value."""

import json
import shutil
from functools import reduce

import pytest

from tests.support.product import ROOT

CASES = sorted(path.parent for path in (ROOT / "tests/fixtures/cases").glob("*/case.json"))


def test_there_are_cases():
    assert len(CASES) == 28


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_the_report_has_the_right_value(run, project, folder):
    shutil.copytree(folder, project, dirs_exist_ok=True)
    case = json.loads((folder / "case.json").read_bytes())
    report = run(*case["args"]).report
    found = {key: reduce(dict.get, key.split("."), report) for key in case["expect"]}
    assert found == pytest.approx(case["expect"]), case["what"]
