"""How a run or a sweep ended."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from evalkit.engine.pacing import Outlook
from evalkit.errors import INCOMPLETE
from evalkit.progress import say


@dataclass(frozen=True)
class RunResult:
    """The folder, the exit status, and what to tell the user. Launchers pickle it."""

    directory: Path
    status: int
    report: str = ""  # as text for the terminal
    problem: str | None = None  # why it is incomplete
    resumable: bool = True
    outlook: Outlook | None = None  # for a job that its sweep has paused
    is_out_of_money: bool = False
    brief: str = ""  # the report in a screenful, if it is longer
    objective: float | None = None  # the primary metric of the arm under test, for a sweeper
    closing: str = ""  # what is printed after the report

    def text(self, full: bool) -> str:
        return self.report if full else self.brief or self.report

    def show(self, full: bool = False, remedy: str | None = None) -> None:
        """Print the report and, if the run is incomplete, what to do about it. By default that is a resume."""
        if self.report:
            print(*filter(None, [self.text(full), self.closing]), sep="\n", flush=True)
        if self.status != INCOMPLETE:
            return
        if not self.resumable:
            remedy = "An arm answered nothing, and a resume would not help. Fix that, and run it afresh."
        remedy = remedy or f"To finish it with the same config: {command_line('resume', str(self.directory))}"
        say(f"{self.problem or 'The run is incomplete.'}\n{remedy}")


def command_line(*arguments: str) -> str:
    """An evalkit command, quoted for the user's shell."""
    words = ["evalkit", *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
