"""Looking up what can be chosen: the options of the config groups, and a provider's models."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.calls import RetryPolicy, Session
from evalkit.calls.pool import run_async
from evalkit.config.command import read_command
from evalkit.config.compose import Composer
from evalkit.config.overrides import GROUPS, PACKAGES
from evalkit.errors import ConfigError, suggest
from evalkit.models import Model
from evalkit.models.catalogue import Catalogue, ModelInfo
from evalkit.models.chat import ChatModel
from evalkit.settings import build
from evalkit.store.data import Store


def list_options(group: str | None = None) -> dict[str, dict[str, str]]:
    """The options of one config group, or of each, with their descriptions."""
    group = group and PACKAGES.get(group, group).removesuffix("s")
    if group and group not in GROUPS:
        raise ConfigError(f"There is no config group '{group}'. {suggest(group, GROUPS)}")
    composer = Composer(Path.cwd())
    return {
        name: {option: _first_comment(path) for option, path in sorted(composer.options(name).items())}
        for name in ([group] if group else GROUPS)
    }


def _first_comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    comments = (line.lstrip("# ") for line in lines if line.startswith("#"))
    return next((text for text in comments if not text.startswith(("@package", "yaml-language-server:"))), "")


def list_models(overrides: Sequence[str], text: str = "") -> tuple[str, list[ModelInfo]]:
    """The address of the provider that the overrides choose, and its models that have `text` in their names."""
    command = read_command(overrides)
    composer, normalised = command.composer, command.overrides
    config = composer.resolve(composer.compose(normalised, sweep=False), normalised).config
    model = build(Model, {"name": "any", **config["model"]}, "model")
    if not isinstance(model, ChatModel):
        raise ConfigError(f"{model.name} has no catalogue. Leave model= out to see OpenRouter's.")
    catalogue = run_async(_catalogue(model))
    return model.url, [catalogue[name] for name in sorted(catalogue) if text.lower() in name.lower()]


async def _catalogue(model: ChatModel) -> Catalogue:
    async with Session(Store.of_project(Path.cwd()), policy=RetryPolicy(attempts=3)) as session:
        return await model.catalogue(session)
