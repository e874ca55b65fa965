"""Finding a model's address and its key. To add a provider, add a row to ``PROVIDERS``."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..core.errors import InputError, suggest
from ..host import secrets
from .prices import Pricing, Tariff
from .wire_formats import WIRE_FORMATS


@dataclass(frozen=True)
class _Provider:
    #: The wire formats that it speaks.
    apis: tuple[str, ...]
    url: str
    url_variable: str
    #: This is empty if the SDK finds the credentials itself.
    key_variable: str
    #: The provider's name in genai-prices.
    seller: str


_CHAT, _MESSAGES = ("chat",), ("messages",)
PROVIDERS = {
    "openai": _Provider(
        ("responses", "chat"), "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "openai"
    ),
    "anthropic": _Provider(
        _MESSAGES, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "anthropic"
    ),
    "bedrock": _Provider(_MESSAGES, "", "ANTHROPIC_BEDROCK_BASE_URL", "", "aws"),
    "gemini": _Provider(
        _CHAT, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_BASE", "GEMINI_API_KEY", "google"
    ),
    "openrouter": _Provider(
        _CHAT, "https://openrouter.ai/api/v1", "OPENROUTER_API_BASE", "OPENROUTER_API_KEY", "openrouter"
    ),
    "deepseek": _Provider(_CHAT, "https://api.deepseek.com", "DEEPSEEK_API_BASE", "DEEPSEEK_API_KEY", "deepseek"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    #: The wire formats that it speaks. Our own requests use the first.
    apis: tuple[str, ...]
    base_url: str
    key_variable: str
    tariff: Tariff

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def is_openrouter(self) -> bool:
        return self.provider == "openrouter" or urlsplit(self.base_url).hostname == "openrouter.ai"

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()


def sdk_of(name: str) -> str:
    """Name the library through which we call ``PROVIDER/MODEL``."""
    return "anthropic" if "messages" in PROVIDERS[name.partition("/")[0]].apis else "openai"


def find_endpoint(
    name: str,
    *,
    api: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    pricing: Pricing | None = None,
) -> Endpoint:
    """Resolve ``PROVIDER/MODEL``, and check that there is a key to call it with."""
    prefix, _, model = name.partition("/")
    if prefix not in PROVIDERS or not model:
        raise InputError(
            f"{name!r} is not of the form PROVIDER/MODEL.{suggest(prefix, PROVIDERS.keys() - {prefix})} The providers "
            f"are {', '.join(PROVIDERS)}. For any other server, use openai/MODEL and set OPENAI_BASE_URL."
        )
    provider = PROVIDERS[prefix]
    url = (base_url or os.environ.get(provider.url_variable) or provider.url).rstrip("/")
    if url and not url.startswith(("http://", "https://")):
        raise InputError(f"The base URL of {name} must start with http:// or https://, not {url!r}.")
    if api and api not in provider.apis:
        raise InputError(
            f"{prefix} has no API {api!r}.{suggest(api, WIRE_FORMATS)} Choose from: {', '.join(provider.apis)}."
        )
    # Few servers but OpenAI's own speak Responses.
    first = api or provider.apis[0 if url == provider.url else -1]
    apis = tuple(dict.fromkeys([first, *provider.apis]))
    tariff = Tariff(model, pricing, provider.seller, url if url != provider.url else None)
    endpoint = Endpoint(prefix, model, apis, url, api_key_env or provider.key_variable, tariff)
    # A server on this machine may need no key.
    if endpoint.key_variable and not endpoint.key and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        raise InputError(f"{name} needs a key. Set the environment variable {endpoint.key_variable}.")
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise InputError(f"{endpoint.key_variable} holds a character that no key has. Copy the key again.")
    secrets.register(endpoint.key)
    return endpoint
