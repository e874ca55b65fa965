"""This module lists the published datasets, and keeps a checked copy of each in the cache."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InfrastructureError, InputError
from ...host.cache import Progress, cache_dir, locked
from ...host.files import write_text
from .dataset import read_issues
from .issue import Issue

_URL = "https://raw.githubusercontent.com/amazon-science/CodeAssistBench"
_FIRST = "d0b728378cb9a44abe71da598c666319f6a73525"


@dataclass(frozen=True)
class Release:
    file: str
    size: int
    #: The file is downloaded at this commit, so that every machine gets the same data.
    commit: str

    @property
    def staged(self) -> Path:
        return cache_dir() / "datasets" / "codeassistbench" / self.file


RELEASES = {
    "codeassistbench": Release("cab_verified_v3.jsonl", 274, "67925cdb3fcc96c72bc264249fbd334a53351924"),
    "codeassistbench-verified-v2": Release("cab_verified_v2.jsonl", 274, "7e964cd78d4d795771eae2b9dec19c1b10ce18c0"),
    "codeassistbench-recent-v2": Release("cab_recent_v2.jsonl", 771, "ab2c97e0bdefa13be5e88b9eaf1f9c0a9d2c1664"),
    "codeassistbench-recent": Release("cab_recent.jsonl", 308, _FIRST),
    "codeassistbench-verified": Release("cab_verified.jsonl", 149, "d141ad35414f583ca412fa97cdc563c262eb55cb"),
    "codeassistbench-strict": Release("cab_verified_strict.jsonl", 95, _FIRST),
    "codeassistbench-lenient": Release("cab_verified_lenient.jsonl", 54, _FIRST),
}


def stage(release: Release, source: Path | None, progress: Progress) -> Path:
    """Put a checked copy of the release in the cache, and return its path.

    It is copied from ``source`` if that is given. Otherwise it is downloaded, unless the cache already has it.
    """
    if source or not release.staged.exists():
        with locked(release.staged):
            if source:
                _write(read_issues(source, release.file), release.staged)
            elif not release.staged.exists():
                progress(f"Downloading {release.file} from GitHub.")
                _write(_download(release), release.staged)
    return release.staged


def _download(release: Release) -> list[Issue]:
    import http.client
    import urllib.request

    url = f"{os.environ.get('AGENTBENCH_CAB_URL', _URL).rstrip('/')}/{release.commit}/dataset/{release.file}"
    draft = release.staged.with_name(f".{release.file}.download")
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            draft.write_bytes(response.read())
        return read_issues(draft, release.file)
    except (OSError, ValueError, http.client.HTTPException, InputError) as error:
        raise InfrastructureError(
            f"Cannot download {release.file}: {error}\n"
            "Check the network, set AGENTBENCH_CAB_URL to a mirror, or name a local copy as NAME:PATH."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _write(issues: Sequence[Issue], target: Path) -> None:
    # The language is written into each row, because it may have come from the name of a file or a folder.
    rows = ({**issue.record, "language": issue.language} for issue in issues)
    write_text(target, "".join(json.dumps(row) + "\n" for row in rows))
