"""What a model's calls cost: before they are made, and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from pydantic import Field

from evalkit.calls import Estimate
from evalkit.records import Usage
from evalkit.settings import Settings

TOKENS_PER_PRICE = 1_000_000
_SHORT_REPLY_TOKENS = 50
_USUAL_BATCH_SHARE = 0.5
STATED = "the provider's own figure"
TYPED = "the price in the config"
_USUAL_WRITE_MARKUP = 1.25  # OpenAI's and Anthropic's, for tokens that they put in their caches


class Price(Settings):
    """US dollars per million tokens. A language model needs `input` and `output`, and an embedder `input`."""

    input: float | None = Field(None, ge=0)
    """Dollars for a million input tokens."""
    output: float | None = Field(None, ge=0)
    """Dollars for a million output tokens, reasoning included."""
    cache_read: float | None = Field(None, ge=0)
    """Dollars for a million tokens read from the prompt cache; by default, the same as `input`."""
    cache_write: float | None = Field(None, ge=0)
    """Dollars for a million tokens written to the prompt cache; by default, 1.25 times `input`."""
    search_unit: float | None = Field(None, ge=0)
    """Dollars for one search unit, for a reranker that bills as Cohere does."""

    @property
    def covers_a_reply(self) -> bool:
        """False for half a price, which is no price: the other half is not free."""
        return self.input is not None and self.output is not None

    def scaled(self, factor: float) -> "Price":
        return Price(**{name: factor * rate for name, rate in self.model_dump(exclude_none=True).items()})

    def cost(self, input_tokens: float, output_tokens: float, cached: float = 0, written: float = 0) -> float:
        """Dollars for one call. Of its input, `cached` tokens were read from a cache and `written` put in it."""
        plain = self.input or 0.0
        read = plain if self.cache_read is None else self.cache_read
        write = _USUAL_WRITE_MARKUP * plain if self.cache_write is None else self.cache_write
        fresh = max(0, input_tokens - cached - written)
        total = fresh * plain + cached * read + written * write + output_tokens * (self.output or 0.0)
        return total / TOKENS_PER_PRICE


@dataclass(frozen=True)
class PriceList:
    """A model's prices, in rising tiers: each applies from so many input tokens. Empty if they are unknown.

    `fee` in the methods is a charge for the call that does not depend on tokens.
    """

    tiers: Sequence[tuple[int, Price]] = ()
    source: str = ""  # where they come from, in words
    batch_tiers: Sequence[tuple[int, Price]] = ()  # by default, half of `tiers`

    def with_fallback(self, price: Price | None) -> "PriceList":
        """This list, with `price` for any size of prompt that no tier covers."""
        if not (price and price.covers_a_reply):
            return self
        return PriceList([(0, price), *self.tiers], self.source if self.tiers else TYPED)

    def overridden_by(self, price: Price | None) -> "PriceList":
        """`price` in place of this list or, if it is only a part of one, in place of those rates."""
        if price and price.covers_a_reply:
            return PriceList([(0, price)], TYPED)
        if not (price and self.tiers):
            return self
        given = price.model_dump(exclude_none=True)
        tiers = [(floor, listed.model_copy(update=given)) for floor, listed in self.tiers]
        return PriceList(tiers, f"{TYPED}, and otherwise {self.source}")

    @cached_property
    def in_batch(self) -> "PriceList":
        """The prices of calls that are sent in a batch."""
        if self.batch_tiers:
            return PriceList(self.batch_tiers, f"{self.source}, at its batch rate")
        halved = [(floor, price.scaled(_USUAL_BATCH_SHARE)) for floor, price in self.tiers]
        return PriceList(halved, f"{self.source}, halved for a batch")

    def at(self, input_tokens: int = 0) -> Price | None:
        """The price for a prompt of this size."""
        return next((price for floor, price in reversed(self.tiers) if input_tokens >= floor), None)

    def bound(self, most_input_tokens: int, output_cap: int, fee: float) -> float:
        """The most that a call can cost, or 0 if its price is unknown."""
        price = self.at(most_input_tokens)
        if price is None:
            return 0.0
        # The count is so far above the real one that it covers the usual markup on cache writes.
        written = most_input_tokens if (price.cache_write or 0) > (price.input or 0) else 0
        return price.cost(most_input_tokens, output_cap, written=written) + fee

    def estimate(self, input_tokens: int, output_cap: int, fee: float, is_cached: bool) -> Estimate:
        """The range of one call's cost. The low end takes an `is_cached` prompt from the provider's cache."""
        estimate = Estimate(calls=1, input_tokens=input_tokens, output_tokens=output_cap)
        price = self.at(input_tokens)
        if price is None:
            estimate.unpriced = 1
            return estimate
        fewest, brief = 0.7 * input_tokens, min(_SHORT_REPLY_TOKENS, output_cap)
        estimate.low_usd = price.cost(fewest, brief, cached=fewest if is_cached else 0) + fee
        estimate.high_usd = price.cost(1.5 * input_tokens, output_cap) + fee
        return estimate

    def source_of(self, reported: Usage, priced: Usage) -> str | None:
        """Where a call's cost comes from, given its usage before and after `with_cost`."""
        if reported.cost_usd is not None:
            return STATED
        return None if priced.cost_usd is None else self.source

    def with_cost(self, usage: Usage, fee: float) -> Usage:
        """The usage, with a cost worked out from its tokens if the provider gave none."""
        is_free = self.tiers and not fee and not any(price.input or price.output for _, price in self.tiers)
        if usage.cost_usd is None and is_free:
            return replace(usage, cost_usd=0.0)
        if usage.cost_usd is not None or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        if not (price := self.at(usage.input_tokens)):
            return usage
        cost = price.cost(
            usage.input_tokens, usage.output_tokens, usage.cached_tokens or 0, usage.cache_write_tokens or 0
        )
        return replace(usage, cost_usd=cost + fee)
