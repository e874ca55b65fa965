"""What a call costs: at the user's own rates, or else at those that genai-prices lists."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from ..core.usage import Usage
from .wire_formats.base import Reply

HOW_TO_PRICE = (
    "Give its rates in the agent's YAML file, in dollars per million tokens, as `pricing: {input: 1.25, output: 10}`, "
    "or upgrade genai-prices, which needs Python 3.11 or later. "
    "A Python agent can also pass cost= to workspace.record()."
)
# Older releases of genai-prices can be installed, since other packages pin it, but their prices are stale.
_OLDEST_LIST = "0.4.1"


@dataclass(frozen=True)
class Pricing:
    """A model's rates, in US dollars per million tokens."""

    input: float
    output: float
    #: These two default to the rate for input.
    cached_input: float | None = None
    cache_write: float | None = None

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        parts: list[tuple[int, float | None]] = [(fresh, self.input), (usage.output_tokens, self.output)]
        parts += [(usage.cached_tokens, self.cached_input), (usage.cache_write_tokens, self.cache_write)]
        return sum(tokens * (self.input if rate is None else rate) for tokens, rate in parts) / 1e6


@dataclass(frozen=True)
class Tariff:
    """All that decides a model's price."""

    model: str
    pricing: Pricing | None = None
    #: The provider's name in genai-prices.
    provider: str | None = None
    base_url: str | None = None

    @property
    def known(self) -> bool:
        return bool(self.pricing) or self._listed(Usage(input_tokens=1), {}, {}) is not None

    def priced(self, reply: Reply) -> Usage:
        usage = reply.usage
        if usage is None:
            free = self.pricing and not self.pricing.input and not self.pricing.output
            return Usage(calls=1, cost=0.0 if free else None)
        if self.pricing:
            return replace(usage, cost=self.pricing.cost(usage))
        if usage.cost is not None:
            return usage
        return replace(usage, cost=self._listed(usage, reply.surcharged, reply.terms))

    def _listed(self, usage: Usage, surcharged: dict[str, int], terms: dict[str, str]) -> float | None:
        if not _list_is_current():
            return None
        import genai_prices

        counts = {
            "input_tokens": max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
            "cache_read_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            used = genai_prices.Usage(**counts, **surcharged)
            for model, seller in self._listings():
                with suppress(LookupError, ValueError):
                    price = genai_prices.calc_price(used, model, price_context=terms, **seller)  # type: ignore[call-overload]
                    return float(price.total_price)
        return None

    def _listings(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield the names and sellers under which the model may be listed, the likeliest first."""
        if self.base_url:
            yield self.model, {"provider_api_url": self.base_url}
        if self.provider:
            yield self.model, {"provider_id": self.provider}
        elif "anthropic." in self.model:
            yield self.model, {"provider_id": "aws"}
        yield self.model, {}
        seller, _, model = self.model.partition("/")
        if model and not self.provider:  # An agent may give record() a name such as openai/gpt-5.
            yield model, {"provider_id": seller}


@cache
def _list_is_current() -> bool:
    """Say whether genai-prices is recent enough to trust. Python 3.10 can install only a release with stale prices."""
    from importlib.metadata import PackageNotFoundError, version

    from packaging.version import Version

    try:
        return Version(version("genai-prices")) >= Version(_OLDEST_LIST)
    except PackageNotFoundError:
        return False
