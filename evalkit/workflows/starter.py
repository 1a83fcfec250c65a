"""Writing a starter project."""

import shutil
from pathlib import Path

from evalkit.errors import ConfigError

_FILES = Path(__file__).with_name("starter_files")


def write_starter(directory: Path) -> list[Path]:
    """Copy the starter's files into the folder, and return their paths. It overwrites nothing."""
    sources = sorted(path for path in _FILES.rglob("*") if path.is_file())
    targets = {directory / source.relative_to(_FILES): source for source in sources}
    if taken := [str(target) for target in targets if target.exists()]:
        raise ConfigError(f"init would overwrite {', '.join(taken)}. Name an empty folder: evalkit init DIR")
    for target, source in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    if not (directory / ".gitignore").exists():
        (directory / ".gitignore").write_text(".env\noutputs/\n", encoding="utf-8")
    return list(targets)
