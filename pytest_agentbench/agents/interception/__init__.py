"""How the calls of a Python agent's own client join the call path, at the HTTP libraries that the SDKs share.

The hooks stay installed, but touch a request only while an agent runs, and only if it is a call of a model.
"""

from functools import cache

from . import aiohttp_hook, forks, httpx_hook, requests_hook
from .routing import intercepting

__all__ = ["install", "intercepting"]


@cache
def install() -> None:
    """Hook each HTTP library when it is imported, so that an agent that uses none does not pay for importing them."""
    import wrapt

    wrapt.register_post_import_hook(httpx_hook.install, "httpx")
    wrapt.register_post_import_hook(httpx_hook.install, "httpx2")
    wrapt.register_post_import_hook(requests_hook.install, "requests")
    wrapt.register_post_import_hook(aiohttp_hook.install, "aiohttp")
    forks.serve_children()
