"""What a job needs to know of the sweep that it is in."""

from dataclasses import dataclass, field
from pathlib import Path

from evalkit.calls.sender import KnownServers
from evalkit.store.files import file_lock, is_held


@dataclass(frozen=True)
class Sweep:
    """The sweep that a job belongs to. Its jobs share one budget, whose ledger is in `directory`."""

    directory: Path
    share: float = 1.0  # of its cases, that the job goes up to in this round; see `pacing`
    share_before: float | None = None  # that of the round before, if there was one
    launcher_lock: Path | None = None  # held by the command that started the job, if they are to end together
    known: KnownServers = field(default_factory=KnownServers)
    is_tuning: bool = False  # the tuning shows one plan and writes one report, in place of its many jobs'

    @property
    def is_first_round(self) -> bool:
        return self.share_before is None

    @property
    def is_orphaned(self) -> bool:
        """True if the command that started the job has died."""
        return self.launcher_lock is not None and not is_held(file_lock(self.launcher_lock))
