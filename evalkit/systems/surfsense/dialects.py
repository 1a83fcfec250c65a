"""All that differs between the two generations of the server."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# With these the agent can change the space's documents. A server ignores names that it does not have.
WRITING_TOOLS = (
    "write_file",
    "edit_file",
    "move_file",
    "rm",
    "mkdir",
    "rmdir",
    "save_document",
    "save_artifact",
)


@dataclass(frozen=True)
class Dialect:
    """The routes, field names and abilities that differ between SurfSense's versions."""

    spaces: str
    key: str  # the name of a space's id, in requests and replies
    login: str
    credentials: Callable[[str, str], dict[str, Any]]
    roles: str
    chat_role: str
    vision_role: str
    summary_role: str | None
    chat_models: str
    vision_models: str
    web_tools: tuple[str, ...]
    ranks: bool  # it has semantic search
    streams_chunk_ids: bool  # otherwise only the stored message has them
    rewrites_memory: bool  # in the background, even with the memory tool off


SEARCH_SPACES = Dialect(
    spaces="searchspaces",
    key="search_space_id",
    login="/auth/jwt/login",
    credentials=lambda email, password: {"data": {"username": email, "password": password}},
    roles="/search-spaces/{}/llm-preferences",
    chat_role="agent_llm_id",
    vision_role="vision_llm_config_id",
    summary_role="document_summary_llm_id",
    chat_models="/global-new-llm-configs",
    vision_models="/global-vision-llm-configs",
    web_tools=("web_search", "scrape_webpage", "search_surfsense_docs"),
    ranks=False,
    streams_chunk_ids=True,
    rewrites_memory=True,
)
_SCRAPED = (
    "google_search",
    "amazon",
    "google_maps",
    "indeed",
    "instagram",
    "reddit",
    "tiktok",
    "walmart",
    "youtube",
)
WORKSPACES = Dialect(
    spaces="workspaces",
    key="workspace_id",
    login="/auth/desktop/login",
    credentials=lambda email, password: {"json": {"email": email, "password": password}},
    roles="/workspaces/{}/model-roles",
    chat_role="chat_model_id",
    vision_role="vision_model_id",
    summary_role=None,
    chat_models="/global-model-connections",
    vision_models="/global-model-connections",
    web_tools=(
        *("web_crawl", *(f"{site}_scrape" for site in _SCRAPED)),
        *("google_maps_reviews", "walmart_reviews", "tiktok_comments", "youtube_comments"),
        *("tiktok_trending", "tiktok_user_search", "instagram_details"),
    ),
    ranks=True,
    streams_chunk_ids=False,
    rewrites_memory=False,
)


def registered_models(rows: list[dict[str, Any]], for_vision: bool) -> dict[str, int]:
    """Ids by slug, from either dialect's list. Automatic routing is no model."""
    found = {
        row["model_name"]: row["id"] for row in rows if "model_name" in row and not row.get("is_auto_mode")
    }
    capability = "supports_image_input" if for_vision else "supports_chat"
    models = (model for row in rows for model in row.get("models", ()))
    return found | {m["model_id"]: m["id"] for m in models if m.get(capability) and m.get("enabled", True)}


def same_model(one: str, other: str) -> bool:
    """Servers write a slug with or without its provider, and sometimes with dashes for dots."""
    ours, theirs = (name.rpartition("/")[2].lower().replace(".", "-") for name in (one, other))
    return ours == theirs
