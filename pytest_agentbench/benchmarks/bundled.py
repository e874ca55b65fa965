"""This module finds the sample tasks that come with the package."""

from functools import partial
from pathlib import Path

from ..core.hashing import digest
from ..host.cache import build_once, cache_dir
from .history import build_repository


def samples_folder(family: str) -> Path:
    package = Path(__file__).parent.parent
    installed = package / "_fixtures"
    return (installed if installed.is_dir() else package.parent / "fixtures") / family


def sample_repository(system: str) -> Path:
    """Return the git repository of one of the invented sample systems. It is built in the cache on first use."""
    source = samples_folder("distdebug") / "repositories" / system
    files = sorted(path for path in source.rglob("*") if path.is_file() and path.suffix != ".pyc")
    version = digest([path.read_text(encoding="utf-8") for path in files])
    return build_once(cache_dir() / "clones" / f"{system}-{version}.git", partial(build_repository, source))
