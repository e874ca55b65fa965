"""This module repeats the calls that podman fails because of another client.

podman reads all of its images to list, inspect or build any, and fails if one is being written or removed meanwhile.
"""

import re
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from requests import Response

_RACE = re.compile(r"\b(image|layer|size is) not known|locating item named")
_CACHE_SEARCH = "checking if cached image exists"
_FAILED_STEP = re.compile(r"(exit status|non-zero code:) \d+$")
_REPEATS = 30
_PAUSE_SECONDS = 0.2


def build_lost_a_race(failure: str) -> bool:
    """Say whether a build may have failed because of another client, so that it may work next time."""
    if _FAILED_STEP.search(failure):  # The message quotes the step, whose words prove nothing.
        return False
    return failure.startswith(_CACHE_SEARCH) or bool(_RACE.search(failure))


def repeat_if_raced(response: "Response", **options: Any) -> "Response":
    """Send a request again while another client disturbs it. This is a response hook of ``requests``."""
    request = response.request
    if not isinstance(request.body, str | bytes | None):  # A stream can be read only once.
        return response
    is_listing = "/images/json?" in request.path_url  # It names no image, so we cannot have asked wrongly.
    for _ in range(_REPEATS):
        # If the image that we asked for is the missing one, the status is 404.
        if response.status_code != 500 or not (is_listing or _RACE.search(response.text)):
            break
        time.sleep(_PAUSE_SECONDS)
        response = response.connection.send(request, **options)
    return response
