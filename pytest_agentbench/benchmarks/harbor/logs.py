"""Taking files out of a container's ``/logs``, where the agent was free to put anything."""

import tarfile
from contextlib import suppress

from ...sandbox.docker.task_container import TaskContainer

_LARGEST_FILE = 8 << 20
_LARGEST_FOLDER = 256 << 20


def read_logs(container: TaskContainer, folder: str) -> dict[str, str]:
    """Return the regular files in a folder as text, by their paths within it. Of a long one, only the end is read.

    The engine hands them over, so no program of the agent's takes part. No link is followed, and nothing is unpacked
    on the host.
    """
    files = {}
    with (
        container.archive_of(folder, _LARGEST_FOLDER) as packed,
        suppress(tarfile.TarError),  # The folder is missing, or was cut off at the limit.
        tarfile.open(fileobj=packed, mode="r:") as archive,
    ):
        for member in archive:
            name = member.name.partition("/")[2]
            if name and member.isreg() and (file := archive.extractfile(member)):
                file.seek(max(0, member.size - _LARGEST_FILE))
                files[name] = file.read().decode("utf-8-sig", "replace")
    return files
