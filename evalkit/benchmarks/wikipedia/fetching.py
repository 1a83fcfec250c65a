"""Fetching articles as Wikimedia asks: one at a time, slowly, under a name, and waiting when told to."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
from msgspec.structs import replace

from evalkit import progress
from evalkit.benchmarks.base import Loading
from evalkit.benchmarks.wikipedia.articles import Article, article_from_html
from evalkit.benchmarks.wikipedia.links import Title
from evalkit.calls.connection_faults import connection_fault, tls_context
from evalkit.calls.retry import CallError, action_for, retry_after
from evalkit.errors import Stopped
from evalkit.store.files import digest, file_lock, safe_name, write_json
from evalkit.store.origin import time_now
from evalkit.text.figures import minutes_and_seconds
from evalkit.text.strings import well_formed

_PARAMETERS = {
    "action": "parse",
    "prop": "text|revid",
    "redirects": "1",
    "disableeditsection": "1",
    "disabletoc": "1",
    "maxlag": "5",  # the server refuses while its databases are this many seconds behind
    "format": "json",
    "formatversion": "2",
}
_NO_SUCH_ARTICLE = ("missingtitle", "invalidtitle", "pagecannotexist")
_PASSING_ERRORS = ("maxlag", "ratelimited", "readonly", "internal_api_error")


@dataclass
class Fetcher:
    """Puts articles in the data store, each as soon as it arrives. One that is there is never asked for again."""

    api_url: str  # `{language}` in it stands for the wiki
    contact: str | None
    requests_per_second: float
    loading: Loading
    _next_request: float = 0.0

    def articles(self, titles: Collection[Title]) -> dict[Title, Path]:
        """The stored file of each title, even of one that Wikipedia does not have."""
        folder = self.loading.store.path("downloads", f"wikipedia-{digest(self.api_url)[:8]}")
        files = {title: folder / f"{safe_name(title.id)}-{digest(title.id)[:8]}.json" for title in titles}
        if missing := [title for title, file in files.items() if not file.exists()]:
            self.loading.about_to(f"fetch {len(missing):,} articles")
            with file_lock(folder / ".lock"):  # the jobs of a sweep must not add up their rates
                self._fetch_all({title: files[title] for title in missing if not files[title].exists()})
        return files

    def _fetch_all(self, files: dict[Title, Path]) -> None:
        if not files:  # another job has just fetched them
            return
        least = minutes_and_seconds(max(1, len(files) / self.requests_per_second))
        progress.say(f"Fetching {len(files):,} articles from Wikipedia, once. That takes at least {least}.")
        about = "; ".join(filter(None, ["fetches the FRAMES benchmark's articles once", self.contact]))
        agent = f"evalkit/{version('evalkit')} ({about}) httpx/{httpx.__version__}"
        with httpx.Client(
            headers={"User-Agent": agent},
            timeout=min(60, self.loading.policy.timeout_s),
            follow_redirects=True,
            verify=tls_context(),
        ) as client:
            for title in progress.bar("fetch", len(files), "article", iterable=files):
                write_json(files[title], replace(self._with_retries(client, title), fetched=time_now()))

    def _with_retries(self, client: httpx.Client, title: Title) -> Article:
        policy, attempt = self.loading.policy, 0
        while True:
            attempt += 1
            try:
                return self._fetch(client, title)
            except CallError as error:
                wait = policy.delay(attempt, error.retry_after)
                attempts = min(3, policy.attempts) if error.unreachable else policy.attempts
                is_too_long = (error.retry_after or 0) > policy.longest_wait_s
                if error.action != "retry" or attempt >= attempts or is_too_long:
                    asked = f", and a wait of {minutes_and_seconds(wait)}" if is_too_long else ""
                    raise Stopped(
                        f"Cannot fetch '{title.id}' from Wikipedia: {error.reason.rstrip('.')}{asked}. The articles so "
                        "far are kept, so run it again to go on. To read a local copy, set benchmark.articles."
                    ) from None
                time.sleep(wait)

    def _fetch(self, client: httpx.Client, title: Title) -> Article:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + 1 / self.requests_per_second
        url = self.api_url.replace("{language}", title.language)
        try:
            response = client.get(url, params=_PARAMETERS | {"page": title.text})
        except httpx.HTTPError as error:
            raise connection_fault(error, url) from None
        status, wait = response.status_code, retry_after(response.headers)
        if status != 200:
            advice = ". Wikimedia asks for a contact: set benchmark.contact" if status == 403 else ""
            raise CallError(
                f"HTTP {status}{'' if self.contact else advice}", action_for(status), retry_after=wait
            )
        try:
            return _article_in(response.json(), title, wait)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise CallError(f"{url} does not answer as MediaWiki's API does") from None


def _article_in(body: dict[str, Any], title: Title, wait: float | None) -> Article:
    if error := body.get("error"):
        if error["code"] in _NO_SUCH_ARTICLE:
            return Article(title.id, problem="Wikipedia has no such article")
        passes = error["code"].startswith(_PASSING_ERRORS)
        reason = f"{error['code']}: {error.get('info', '')}"
        raise CallError(reason, "retry" if passes else "stop", retry_after=wait)
    page = body["parse"]
    return article_from_html(
        title.id, well_formed(page["title"]), well_formed(page["text"]), int(page["revid"])
    )
