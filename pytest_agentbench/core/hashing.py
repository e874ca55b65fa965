"""The hash by which tasks, agents and cached things are recognised."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Return a short hash of JSON data, which is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
