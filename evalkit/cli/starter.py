"""`evalkit init`."""

import shutil
from pathlib import Path

from evalkit.cli.arguments import Parser
from evalkit.errors import DONE, ConfigError

_FILES = Path(__file__).with_name("starter_files")


def init(arguments: list[str]) -> int:
    parser = Parser("init")
    parser.add_argument("directory", type=Path, nargs="?", default=Path(), metavar="DIR")
    target = parser.parse_args(arguments).directory
    names = sorted(path.relative_to(_FILES) for path in _FILES.rglob("*") if path.is_file())
    if taken := [str(target / name) for name in names if (target / name).exists()]:
        raise ConfigError(f"init would overwrite {', '.join(taken)}. Name an empty folder: evalkit init DIR")
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_FILES / name, target / name)
        print(f"Wrote {target / name}")
    if not (target / ".gitignore").exists():
        (target / ".gitignore").write_text(".env\noutputs/\n", encoding="utf-8")
    place = f"In {target}, run" if target != Path() else "Run"
    print(f"\n{place} it as it is:  evalkit +experiment=my-eval")
    print("Then describe your service in conf/system/my-bot.yaml, and add system=my-bot.")
    return DONE
