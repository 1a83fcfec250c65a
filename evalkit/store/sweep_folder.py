"""A sweep's folder: `sweep.json`, which lists the run folders of its jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalkit.errors import DamagedFile
from evalkit.store.files import read_json, write_json
from evalkit.store.state import FORMAT, check_format

_MANIFEST = "sweep.json"


def is_sweep(directory: Path) -> bool:
    """True for a sweep's folder."""
    return (directory / _MANIFEST).exists()


def write_manifest(directory: Path, jobs: list[str], cautions: Sequence[str] = ()) -> None:
    """Record the jobs' folders, as paths relative to the sweep's, and what its report must say of their choice."""
    write_json(directory / _MANIFEST, {"format": FORMAT, "jobs": jobs, "cautions": list(cautions)})


def sweep_cautions(directory: Path) -> list[str]:
    """Those in a sweep's manifest. Any other folder has none."""
    return _read_manifest(directory).get("cautions", []) if is_sweep(directory) else []


def job_folders(directory: Path) -> list[Path]:
    """The run folders of a sweep. For any other folder, that folder alone."""
    if not is_sweep(directory):
        return [directory]
    return [directory / name for name in _read_manifest(directory)["jobs"]]


def _read_manifest(directory: Path) -> dict[str, Any]:
    try:
        manifest = read_json(directory / _MANIFEST)
    except DamagedFile:
        raise DamagedFile(
            f"{directory / _MANIFEST} is cut off or damaged. Run the sweep's command again with "
            f"hydra.sweep.dir={directory}, which keeps its replies."
        ) from None
    check_format(manifest["format"], directory / _MANIFEST)
    return manifest


def sweep_of(folder: Path) -> Path | None:
    """The sweep that lists this run folder as a job, if one does."""
    path = folder.resolve()
    sweeps = filter(is_sweep, path.parents)
    return next((sweep for sweep in sweeps if path in map(Path.resolve, job_folders(sweep))), None)
