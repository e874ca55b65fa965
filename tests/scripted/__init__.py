"""A model server on loopback that does what a test tells it to, in the wire formats of OpenAI and Anthropic."""

from .actions import Cut, Fail, Hang, Overflow, Raw, RawStream, Say, StreamError
from .request import Request, shell_call
from .server import ScriptedServer

__all__ = [
    "Cut",
    "Fail",
    "Hang",
    "Overflow",
    "Raw",
    "RawStream",
    "Request",
    "Say",
    "ScriptedServer",
    "StreamError",
    "shell_call",
]
