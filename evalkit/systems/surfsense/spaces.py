"""Spaces: finding, making, pinning and deleting them."""

import time

from evalkit.calls import CallError, HttpClient
from evalkit.errors import ConfigError, Stopped, suggest
from evalkit.systems.surfsense.client import Client
from evalkit.systems.surfsense.dialects import registered_models, same_model

MARK = "Made by evalkit. `evalkit teardown` deletes it."
_DELETION_WAIT_S = 300


async def own_spaces(client: Client) -> list[tuple[str, int]]:
    """The names and ids of this user's spaces that evalkit made, oldest first."""
    return _ours(await client.ask("GET", f"/{client.dialect.spaces}"))


def _ours(rows: list[dict]) -> list[tuple[str, int]]:
    marked = (row for row in rows if row.get("description") == MARK and row.get("is_owner", True))
    return [(row["name"], row["id"]) for row in sorted(marked, key=lambda row: row["id"])]


async def find_or_make(client: Client, name: str) -> int:
    """The id of the space with this name, which is made if there is none."""
    path = f"/{client.dialect.spaces}"

    async def attempt(http: HttpClient) -> int:  # each retry looks first, in case only the reply was lost
        for found, number in _ours((await client.send(http, "GET", path)).checked().json()):
            if found == name:
                return number
        made = await client.send(http, "POST", path, json={"name": name, "description": MARK})
        return made.checked().json()["id"]

    return await client.session.retry(client.api, attempt)


async def find_model(client: Client, names: list[str], for_vision: bool) -> tuple[str, int]:
    """The first of `names` that the server has registered, and its id there."""
    path = client.dialect.vision_models if for_vision else client.dialect.chat_models
    rows = await client.ask("GET", path, absent=404)
    if rows is None:
        raise ConfigError(
            f"This SurfSense build has no {path}, so models cannot be pinned. Use 0.0.23 or 0.0.38."
        )
    models = registered_models(rows, for_vision)
    for name in names:
        for slug in sorted(models, key=lambda slug: slug != name):
            if same_model(slug, name):
                return slug, models[slug]
    key = "vision_model" if for_vision else "model"
    raise ConfigError(
        f"SurfSense has no {key.replace('_', ' ')} '{names[0]}' registered. Register it there, or set {key}.name. "
        f"{suggest(names[0], models)}"
    )


async def pin(client: Client, space: int, roles: dict[str, int]) -> None:
    """Set a space's models by role, and raise `ConfigError` if the server does not take one."""
    pinned = await client.ask("PUT", client.dialect.roles.format(space), json=roles)
    for role, number in roles.items():
        # The older server accepts any id, and shows null for the model when it has none by it.
        if pinned.get(role) != number or pinned.get(role.removesuffix("_id"), True) is None:
            raise ConfigError(f"SurfSense did not take {number} as {role}. Check the model's id there.")


async def delete(client: Client, space: int) -> None:
    """Delete a space, and wait until it is really gone, which the server says with 403."""
    path = f"/{client.dialect.spaces}/{space}"
    try:
        await client.ask("DELETE", path, absent=409)
    except CallError as error:
        if error.status != 403:
            raise
    deadline = time.monotonic() + _DELETION_WAIT_S
    while await client.ask("GET", path, absent=403):
        if time.monotonic() > deadline:
            raise Stopped(
                f"SurfSense still has space {space} after {_DELETION_WAIT_S} s. Is its worker running?"
            )
        await client.session.pause(4 * client.session.policy.backoff_s)
