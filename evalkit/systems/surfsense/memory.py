"""The account's memory note, which the older server rewrites in the background after a turn."""

from collections.abc import Callable

from evalkit.errors import Stopped
from evalkit.store.files import locked, read_json, write_json
from evalkit.systems.surfsense.auth import private_folder
from evalkit.systems.surfsense.client import Client

_MEMORY = "/users/me/memory"


async def erase_note(client: Client) -> int:
    """Erase the note if there is one. Returns how many have been erased so far, by any job of this account.

    No request stops the rewriting, and it can land at any time. But a note stays until it is erased here,
    so a turn met none if the count is the same before and after it.
    """
    counter = private_folder() / f"erased-{client.tokens.account}.count"
    async with locked(counter.with_suffix(".lock")):
        count: int = read_json(counter) if counter.exists() else 0
        if (await client.ask("GET", _MEMORY))["memory_md"].strip():
            count += 1
            write_json(counter, count)
            await client.ask("PUT", _MEMORY, json={"memory_md": ""})
        return count


async def require_no_note(client: Client, may_erase: bool, warn: Callable[[str], None]) -> None:
    """Before the first question. A note that is there already may be a person's own."""
    memory = await client.ask("GET", _MEMORY, absent=403)
    if memory is None:
        warn("This token cannot read the account's memory note, which may reach every answer.")
    elif memory["memory_md"].strip():
        if not may_erase:
            raise Stopped(
                "This SurfSense account has a memory note, which would reach every answer. Use an account "
                "kept for benchmarks, or let evalkit erase the note: system.erase_memory=true."
            )
        await erase_note(client)
