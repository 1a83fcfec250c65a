"""Does an audit end with a real judge, and what does that judge make of the planted faults?

    python -m tests.perf.real_audit FOLDER judge_model=openai-compatible judge_model.base_url=... judge_model.name=...

Add benchmark.limit=N for a sample of the 500 logs. For a judge that costs money, give its price and a budget.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import evalkit
from evalkit.workflows.audit import audit_arguments
from tests.perf.measure import free_within_a_budget
from tests.support.logs import planted_logs
from tests.support.product import SHARED, write_lines


def main(folder, *overrides):
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    rows = planted_logs(SHARED / "xquad/xquad.en.json")
    logs = write_lines("logs.jsonl", [{"id": number} | row for number, row in enumerate(rows)])
    result = evalkit.run(audit_arguments(Path(logs), [*free_within_a_budget("judge_model"), *overrides]))
    outcomes = result.scores.select("case", "cause").rows()
    pairs = Counter((rows[int(case)]["planted"], cause or "no outcome") for case, cause in outcomes)
    for (planted, found), count in sorted(pairs.items()):
        print(f"{count:4} planted: {planted}; found: {found}")


if __name__ == "__main__":
    main(*sys.argv[1:])
