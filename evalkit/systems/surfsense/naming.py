"""The settings that shape a space, the models that they need on the server, and the name that follows."""

from dataclasses import dataclass, field
from typing import Any

from evalkit.errors import ConfigError
from evalkit.store.files import digest
from evalkit.systems.base import Role
from evalkit.systems.surfsense.client import Client
from evalkit.systems.surfsense.spaces import find_model

# For the default vision_model, or the default before it: the first from there on that the server has.
_VISION_MODELS = [
    "anthropic/claude-sonnet-5.6",
    "anthropic/claude-sonnet-4.5",
    "anthropic/claude-opus-4.7",
    "openai/gpt-5",
    "google/gemini-2.5-pro",
]


@dataclass
class SpaceSettings:
    """All that shapes a space's content, besides the corpus. Runs that agree on it share the space."""

    values: dict[str, Any]
    # The models to pin, by the server's name of the role.
    ingest_roles: dict[str, int] = field(default_factory=dict)

    def name(self, suite: str, corpus_fingerprint: str) -> str:
        return f"eval-{suite}-{digest(corpus_fingerprint, self.values)[:12]}"


async def space_settings(
    client: Client, role: Role, pin_vision: bool, ids: dict[str, int | None], must_exist: bool = True
) -> SpaceSettings:
    """Work out a space's settings. `ids` has the server's id for `model` and `vision_model`, if the user gave it."""

    async def registered(names: list[str], number: int | None, for_vision: bool) -> tuple[str, int]:
        try:
            return (names[0], number) if number else await find_model(client, names, for_vision)
        except ConfigError:
            if must_exist:
                raise
            return names[0], 0

    dialect, ingest = client.dialect, role.ingest
    if ingest.summarize and not dialect.summary_role:
        raise ConfigError("This SurfSense makes no summaries at upload. Drop ingest.summarize=true.")
    settings = SpaceSettings({"vision": ingest.vision, "mode": ingest.mode, "summarize": ingest.summarize})
    if dialect.summary_role:
        writer = role.text_model if ingest.summarize else role.model
        slug, number = await registered([writer.name], ids["model"] if writer is role.model else None, False)
        settings.ingest_roles[dialect.summary_role] = number
        settings.values |= {"summary_model": slug} if ingest.summarize else {}
    if ingest.vision and pin_vision:
        named = role.vision_model.name
        choices = _VISION_MODELS[_VISION_MODELS.index(named) :] if named in _VISION_MODELS[:2] else [named]
        settings.values["vision_model"], settings.ingest_roles[dialect.vision_role] = await registered(
            choices, ids["vision_model"], True
        )
    return settings
