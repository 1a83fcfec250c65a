"""The account's memory note, which the older server rewrites in the background after a turn."""

from evalkit.store.files import locked, read_json, write_json
from evalkit.systems.surfsense.auth import private_folder
from evalkit.systems.surfsense.client import Client

MEMORY = "/users/me/memory"


async def erase_note(client: Client) -> int:
    """Erase the note if there is one. Returns how many have been erased so far, by any job of this account.

    No request stops the rewriting, and it can land at any time. But a note stays until it is erased here,
    so a turn met none if the count is the same before and after it.
    """
    counter = private_folder() / f"erased-{client.tokens.account}.count"
    async with locked(counter.with_suffix(".lock")):
        count: int = read_json(counter) if counter.exists() else 0
        if (await client.ask("GET", MEMORY))["memory_md"].strip():
            count += 1
            write_json(counter, count)
            await client.ask("PUT", MEMORY, json={"memory_md": ""})
        return count
