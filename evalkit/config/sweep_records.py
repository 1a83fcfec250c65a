"""A sweep's record: the experiment of each of its jobs, with what they all share written once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from evalkit.config.overrides import escape_interpolations
from evalkit.config.records import as_record, read_record_file
from evalkit.errors import ConfigError

Record = dict[str, Any]
_SWEEP = "sweep"
_KEPT_WHOLE = {"judge"}  # the order of its keys says which metric comes first


class _Sweep(msgspec.Struct, forbid_unknown_fields=True):
    """The `sweep` section of a record."""

    jobs: dict[str | int, Record]  # what each job adds to the other sections, by the name of its folder
    cautions: list[str] = []


@dataclass(frozen=True)
class Replay:
    """What a record asks for."""

    records: list[Record]
    is_sweep: bool = False
    cautions: tuple[str, ...] = ()


def sweep_record(jobs: Mapping[str, Record], cautions: list[str]) -> Record:
    """One record for the jobs, which are given by the names of their folders."""
    first, *others = jobs.values()
    shared: Record = {}
    for name, section in first.items():
        sections = [record.get(name, {}) for record in others]
        if name not in _KEPT_WHOLE:
            section = {
                key: value
                for key, value in section.items()
                if all(key in other and _is_same(other[key], value) for other in sections)
            }
        elif not all(_is_same(other, section) for other in sections):
            continue
        if section:
            shared[name] = section
    own = {job: _without(record, shared) for job, record in jobs.items()}
    return {_SWEEP: {"jobs": own, **({"cautions": cautions} if cautions else {})}, **shared}


def _is_same(one: Any, other: Any) -> bool:
    """Stricter than `==`, for which 1 is True, and the order of a scenario's arms does not count."""
    return repr(one) == repr(other)


def _without(record: Record, shared: Record) -> Record:
    rest = {
        name: {key: value for key, value in section.items() if key not in shared.get(name, {})}
        for name, section in record.items()
    }
    return {name: section for name, section in rest.items() if section}


def read_replay(path: Path, keeps_folders: bool = False) -> Replay:
    """Read a run's record or a sweep's. With `keeps_folders`, a sweep's jobs get the folders that they had."""
    content = read_record_file(path)
    if _SWEEP not in content:
        return Replay([as_record(content, path)])
    written = {"format": content.pop("format", None)}
    try:
        sweep = msgspec.convert(content.pop(_SWEEP), _Sweep)
        records = [_joined(content, own) for own in sweep.jobs.values()]
    except (msgspec.ValidationError, TypeError) as error:
        raise ConfigError(f"{path} is not a sweep's record as evalkit writes one: {error}.") from None
    if not records:
        raise ConfigError(f"{path} lists no job under sweep.jobs.")
    records = [as_record(record | written, path) for record in records]
    for name, record in zip(map(str, sweep.jobs), records, strict=True) if keeps_folders else ():
        folder = PurePosixPath(name.replace("\\", "/"))
        if folder.is_absolute() or ".." in folder.parts or not folder.parts:
            raise ConfigError(f"{path}: the job '{name}' would lie outside the sweep's folder. Rename it.")
        record["hydra"] = {"sweep": {"subdir": escape_interpolations(name)}}
    return Replay(records, True, tuple(sweep.cautions))


def _joined(shared: Record, own: Record) -> Record:
    return {name: {**shared.get(name, {}), **own.get(name, {})} for name in shared | own}
