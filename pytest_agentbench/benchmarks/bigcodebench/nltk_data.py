"""This module provides the NLTK data that tasks expect to find installed."""

import io
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from ...host.cache import Progress, cache_dir, locked

# NLTK reads the lexicon only as a zip.
SETS = [
    "corpora/stopwords",
    "corpora/words",
    "tokenizers/punkt",
    "taggers/averaged_perceptron_tagger",
    "sentiment/vader_lexicon.zip",
]
REMEDY = "Point NLTK_DATA at a folder that has it, or allow the download from raw.githubusercontent.com."
_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages"


def nltk_folder() -> Path:
    return cache_dir() / "nltk_data"


def missing_sets() -> list[str]:
    return [name for name in SETS if not (nltk_folder() / name).exists()]


def installed_copy(name: str) -> Path | None:
    """Find a copy of a data set that this machine already has, as a folder or a zip file."""
    folders = [*os.environ.get("NLTK_DATA", "").split(os.pathsep), "~/nltk_data"]
    folders += ["/usr/share/nltk_data", "/usr/local/share/nltk_data"]
    stem = name.removesuffix(".zip")
    copies = (Path(folder, stem + ending).expanduser() for folder in folders if folder for ending in ("", ".zip"))
    return next((copy for copy in copies if os.access(copy, os.R_OK)), None)


def provide_nltk_data(progress: Progress) -> None:
    """Copy or download each missing data set into the cache. A failure is reported, and leaves that set missing."""
    if not missing_sets():
        return
    with locked(nltk_folder()):
        nltk_folder().mkdir(exist_ok=True)
        online = True
        for name in missing_sets():
            source = installed_copy(name)
            try:
                if source or online:
                    _install(name, source or _download(name))
            except (OSError, zipfile.BadZipFile) as error:
                online = online and source is not None
                progress(f"The NLTK data {name} cannot be had ({error}). {REMEDY}")
        # When root starts a sandbox, another user reads these.
        for path in [nltk_folder(), *nltk_folder().rglob("*")]:
            path.chmod(0o755 if path.is_dir() else 0o644)


def _download(name: str) -> io.BytesIO:
    import http.client
    import urllib.request

    url = f"{os.environ.get('AGENTBENCH_NLTK_URL', _URL)}/{name.removesuffix('.zip')}.zip"
    try:
        with urllib.request.urlopen(url, timeout=20) as response:
            return io.BytesIO(response.read())
    except http.client.HTTPException as error:
        raise OSError(error) from None


def _install(name: str, source: Path | io.BytesIO) -> None:
    target = nltk_folder() / name
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_dir(), prefix=".nltk-") as draft:
        unpacked = Path(draft, target.stem)
        if isinstance(source, Path) and source.is_dir():
            shutil.copytree(source, unpacked, copy_function=shutil.copyfile)
            for folder in [unpacked, *filter(Path.is_dir, unpacked.rglob("*"))]:
                folder.chmod(0o755)
        else:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(draft)
        if target.suffix == ".zip":
            shutil.make_archive(str(unpacked), "zip", draft, target.stem)
        Path(draft, target.name).rename(target)
