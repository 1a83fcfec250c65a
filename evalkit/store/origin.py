"""When a run was made, and from which commit of the user's project."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

_GIT_TIMEOUT_S = 10


def time_now() -> str:
    """The time in ISO 8601, fine enough to put the jobs of a quick sweep in order."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def git_commit(project: Path) -> str | None:
    """The commit that is checked out, with "-dirty" if tracked files differ from it. None where git cannot tell."""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(
            command,
            cwd=project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode().strip()
