"""`evalkit list` and `evalkit models`."""

from pathlib import Path

from evalkit.calls import Calls, RetryPolicy
from evalkit.cli.arguments import Parser
from evalkit.cli.compose import GROUPS, Composer
from evalkit.cli.overrides import PACKAGES
from evalkit.engine.stages import run_async
from evalkit.errors import DONE, ConfigError, suggest
from evalkit.models import Model, OpenAICompatible
from evalkit.models.catalogue import Listing
from evalkit.report.blocks import UNKNOWN, Heading, Table, count
from evalkit.report.text import terminal
from evalkit.settings import build
from evalkit.store.data import Store
from evalkit.store.journal import Journal


def _first_comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return next((line.lstrip("# ") for line in lines if line.startswith("#") and "@package" not in line), "")


def list_options(arguments: list[str]) -> int:
    parser = Parser("list")
    parser.add_argument("group", nargs="?")
    group = parser.parse_args(arguments).group
    group = group and PACKAGES.get(group, group).removesuffix("s")
    if group and group not in GROUPS:
        raise ConfigError(f"There is no config group '{group}'. {suggest(group, GROUPS)}")
    composer = Composer(Path.cwd())
    for name in [group] if group else GROUPS:
        rows = [[option, _first_comment(path)] for option, path in sorted(composer.options(name).items())]
        print(terminal([Heading(name), Table(["option", "what it is"], rows)]))
    return DONE


async def _catalogue(model: OpenAICompatible) -> dict[str, Listing]:
    calls = Calls(Store.of_project(Path.cwd()), Journal(None), RetryPolicy(attempts=3), concurrency=1)
    try:
        return await model.catalogue(calls)
    finally:
        await calls.close()


def list_models(arguments: list[str]) -> int:
    parser = Parser("models")
    parser.add_argument("--grep", default="", metavar="TEXT")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_intermixed_args(arguments)
    composer = Composer(Path.cwd())
    overrides = composer.overrides(options.overrides, sweep=False)
    section = {
        "name": "any",
        **composer.resolve(composer.compose(overrides, False), overrides).config["model"],
    }
    model = build(Model, section, "model")
    if not isinstance(model, OpenAICompatible):
        raise ConfigError(f"{model.name} has no catalogue. Leave model= out to see OpenRouter's.")
    rows = []
    for name, listing in sorted(run_async(_catalogue(model)).items()):
        if options.grep.lower() in name.lower():
            price = listing.price()
            prices = [f"{price.input:.4g}", f"{price.output:.4g}"] if price else [UNKNOWN] * 2
            rows.append([name, ", ".join(listing.modalities or [UNKNOWN]), count(listing.context), *prices])
    table = Table(["model", "takes", "context", "$ per 1M in", "$ per 1M out"], rows)
    print(terminal([table]) if rows else f"{model.url} lists no model with '{options.grep}' in its name.")
    return DONE
