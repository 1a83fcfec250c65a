"""Ollama: an OpenAI-compatible server that cuts long prompts silently, and can say where."""

import asyncio
from contextlib import suppress

from evalkit.calls import CallError, Session
from evalkit.models.base import Modality
from evalkit.models.providers.openai import OpenAICompatible
from evalkit.models.providers.windows import stated_window

_DEFAULT_WINDOW = 4096


class Ollama(OpenAICompatible):
    """A model on Ollama. Unless `context_tokens` is set, the server is asked for its window before any prompt."""

    @property
    def enforced_window(self) -> int | None:
        return self.context_tokens or self._server.window or _DEFAULT_WINDOW

    async def connect(self, session: Session, sends: set[Modality]) -> list[str]:
        warnings = await super().connect(session, sends)
        if self.context_tokens:
            return warnings
        self._server.window = await self._ask_window(session)
        if self._server.window is None:
            warnings.append(
                f"Ollama does not say how large a window {self.name} has, so {_DEFAULT_WINDOW:,} tokens is "
                "assumed. If it is larger, set model.context_tokens."
            )
        return warnings

    async def _ask_window(self, session: Session) -> int | None:
        if window := await stated_window(session.http, self.url, self.name, self.request_headers):
            return window
        # Only a loaded model has a window, and a request with no prompt loads it.
        with suppress(CallError, TimeoutError):
            async with asyncio.timeout(session.policy.timeout_s):
                url = f"{self.url.removesuffix('/v1')}/api/generate"
                await session.http.request(
                    "POST", url, headers=self.request_headers, json={"model": self.name}
                )
        return await stated_window(session.http, self.url, self.name, self.request_headers)
