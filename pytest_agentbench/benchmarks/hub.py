"""This module downloads datasets from Hugging Face."""

import re
from pathlib import Path

from ..core.errors import InfrastructureError


def download(repository: str, pattern: str, folder: Path) -> None:
    """Download into the folder those files of a dataset whose paths match the regular expression."""
    import huggingface_hub

    try:
        names = huggingface_hub.list_repo_files(repository, repo_type="dataset")
        wanted = [name for name in names if re.search(pattern, name)]
        if not wanted:
            raise FileNotFoundError("it does not have the expected files")
        for name in wanted:
            huggingface_hub.hf_hub_download(repository, name, repo_type="dataset", local_dir=folder)
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it is built on.
        raise InfrastructureError(
            f"Cannot download {repository}: {error}\n"
            "Check the network, set HF_ENDPOINT to a mirror, or name a local copy as NAME:PATH."
        ) from None
