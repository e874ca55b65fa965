"""This package runs containers, through any engine that speaks Docker's API."""

from .sandbox import Docker

__all__ = ["Docker"]
