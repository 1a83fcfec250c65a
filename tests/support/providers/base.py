"""What the providers' servers share."""

import threading
import traceback
import zlib
from dataclasses import dataclass, field

from tests.support.servers import Answer, Server

KEY = "planted-provider-key-0123456789"
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50


@dataclass
class Asked:
    """A request to a model, whatever its wire format."""

    body: dict
    text: str
    files: list = field(default_factory=list)  # the bytes of each PDF or picture


def scripted(asked):
    """Replies that differ with the request, so that two runs score alike only if they asked alike."""
    is_even = zlib.crc32(asked.text.encode()) % 2 == 0
    if "VERDICT" in asked.text:
        return f"VERDICT: {'CORRECT' if is_even else 'INCORRECT'}"
    if "Describe this picture" in asked.text:
        return f"A picture of {len(asked.files[0])} bytes."
    return "Answer: Not answerable" if is_even else "Answer: A"


@dataclass
class Batch:
    id: str
    requests: dict  # bodies, by custom id
    created_at: float
    extra: dict = field(default_factory=dict)
    results: dict | None = None  # once it has ended: an Answer, "expired" or "cancelled", by custom id


class ProviderServer(Server):
    """Set `reply` to a function of an `Asked` that gives text, an `Answer`, or in a batch why it was not run."""

    option = model = None
    cost = None  # of one reply of `model`, by the provider's price page

    def __init__(self):
        super().__init__(self._checked)
        self.reply = scripted
        self.asked, self.faults, self.batches = [], [], {}
        self.is_holding = False  # batches do not end
        self.intercept = lambda request, respond: respond()
        self._lock = threading.Lock()

    def overrides(self, *sections, name=None):
        return [
            item
            for section in sections or ["model"]
            for item in (f"{section}=direct/{self.option}", f"{section}.name={name or self.model}")
        ]

    def _checked(self, request):
        def respond():
            with self._lock:
                return self.route(request)

        try:
            return self.intercept(request, respond)
        except Exception:
            self.faults.append(traceback.format_exc(limit=-3)[-3000:])
            return Answer({"error": {"message": self.faults[-1]}}, 401)

    def answer(self, body):
        self.asked.append(asked := self.read(body))
        reply = self.reply(asked)
        if isinstance(reply, str) and reply not in ("expired", "cancelled"):
            return Answer(self.completion(reply, body))
        return reply

    def polled(self, batch_id):
        """The batch, which ends now unless batches are held."""
        batch = self.batches.get(batch_id)
        if batch and batch.results is None and not self.is_holding:
            # In reverse, since results come in any order.
            batch.results = {name: self.answer(body) for name, body in reversed(batch.requests.items())}
        return batch

    def page(self, after):
        """The list of batches, newest first, and one to a page so that paging is needed."""
        names = list(reversed(self.batches))
        rest = names[names.index(after) + 1 :] if after else names
        return {"data": [self.described(self.batches[name]) for name in rest[:1]], "has_more": len(rest) > 1}

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches.values()]
