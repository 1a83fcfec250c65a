"""The replies in a run folder, as a recording."""

from pathlib import Path

from msgspec.structs import replace

from evalkit.errors import ConfigError, suggest
from evalkit.store.journal import latest_answers, read_entries
from evalkit.store.masked import unmasked
from evalkit.store.run_folder import RunFolder
from evalkit.systems.recorded.reading import RecordedRow


def is_run_folder(path: Path) -> bool:
    return path.is_dir() and RunFolder(path).state.exists()


def rows_of_run(path: Path, arm: str | None, key: str) -> list[RecordedRow]:
    """One arm's replies; by default those of the last arm that has a system. `key` is the one that names the arm."""
    folder = RunFolder(path)
    arms = folder.read_state().arms
    arm = (
        arm
        or ([name for name, state in arms.items() if "system._target_" in state.settings] or list(arms))[-1]
    )
    if arm not in arms:
        raise ConfigError(f"{key}: {path} has no arm '{arm}'. {suggest(arm, arms)}")
    questions = {case.id: case.question.text for case in folder.read_cases()}
    answers = (entry for entry in latest_answers(read_entries(folder.journal)).values() if entry.arm == arm)
    return [
        RecordedRow(
            number,
            entry.case,
            "",
            questions[entry.case],
            entry.repeat,
            replace(unmasked(entry.reply), reused=True),
        )
        for number, entry in enumerate(answers, 1)
        if entry.reply and entry.case and entry.case in questions
    ]
