"""`ARM.trec`: each arm's rankings, for `trec_eval` and other tools."""

from evalkit.records import Passage
from evalkit.store.files import safe_name, write_file
from evalkit.store.run_folder import Run
from evalkit.store.trec import run_text


def write_trec_runs(run: Run) -> None:
    """Write the first repeat of each arm that retrieves."""
    rankings: dict[str, dict[str, list[Passage]]] = {}
    for entry in run.entries:
        if entry.kind == "answer" and not entry.repeat and entry.reply and entry.reply.passages is not None:
            rankings.setdefault(entry.arm, {})[str(entry.case)] = entry.reply.passages
    for arm, by_case in rankings.items():
        write_file(run.path / f"{safe_name(arm)}.trec", run_text("evalkit", sorted(by_case.items())))
