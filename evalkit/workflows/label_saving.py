"""Saving the labels that a sheet has brought, of replies or of pairs."""

from pathlib import Path

from evalkit.errors import some
from evalkit.store.run_folder import MetricLabels, Run, RunFolder


def save_labels(run: Run, labels: MetricLabels, sheet: Path, conflicts: list[str]) -> None:
    """Write all of the run's labels, and a note for its report on those that the sheet replaced."""
    folder = RunFolder(run.path)
    folder.write_metric_labels(run.state, labels)
    if conflicts:
        run.state.notes.append(
            f"{len(conflicts)} labels of {sheet.name} conflict with earlier ones, and replace them: {some(conflicts, 20)}."
        )
        folder.write_state(run.state)
