"""This module picks out the host's settings that a sandbox needs in order to install packages.

Only a sandbox that has the network gets them, and no agent ever works in one.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from ..host.secrets import is_secret_name

_ADDRESSES = re.compile(
    r"(https?|all|no)_proxy|go(no)?(proxy|sumdb)|goprivate"
    r"|uv_(default_index|index(_\w+)?|extra_index_url|offline|insecure_host|http_timeout)"
    r"|pip_((extra_)?index_url|no_index|trusted_host|(default_)?timeout)"
    r"|npm_config_(registry|(https_|no)?proxy|strict_ssl)|(yarn_|corepack_npm_)registry|yarn_npm_registry_server",
    re.IGNORECASE,
)
#: These may name files and folders of the host's.
_LOCATIONS = ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"]
_LOCATIONS += ["NODE_EXTRA_CA_CERTS", "UV_FIND_LINKS", "PIP_FIND_LINKS"]
# A user has set up one installer, and a command may use another. Each key lends its value to the variable beside it.
_STAND_INS = [
    ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"),
    ("PIP_INDEX_URL", "UV_INDEX_URL"),
    ("UV_FIND_LINKS", "PIP_FIND_LINKS"),
    ("SSL_CERT_FILE", "PIP_CERT"),
    ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
]
_ABSOLUTE_PATH = re.compile(r"(?:^|(?<=[\s,])|(?<=file://))/[^\s,]+")
_SHORTEST_PASSWORD = 8


def download_variables(locations: list[str] = _LOCATIONS) -> dict[str, str]:
    """Return the variables for indexes, proxies and certificates. Of those that name files, take only ``locations``."""
    env = {name: value for name, value in os.environ.items() if _ADDRESSES.fullmatch(name) or name in locations}
    env = {name: value for name, value in env.items() if value}
    return {other: env[name] for name, other in _STAND_INS if name in env} | env


def with_real_paths(variables: Mapping[str, str]) -> tuple[dict[str, str], list[Path]]:
    """Resolve the links in the paths that the variables name. Return the variables, and the paths that exist."""
    paths = set()

    def resolve(match: re.Match[str]) -> str:
        if not os.path.exists(match[0]):
            return match[0]
        paths.add(real := Path(match[0]).resolve())
        return str(real)

    return {name: _ABSOLUTE_PATH.sub(resolve, value) for name, value in variables.items()}, sorted(paths)


def credentials_in(variables: Mapping[str, str]) -> set[str]:
    """Return the texts by which a password or a token among the variables would be recognised in a file."""
    found, passwords = set(), [value for name, value in variables.items() if is_secret_name(name)]
    for value in variables.values():
        for login in re.findall(r"(?<=://)[^/\s]+(?=@)", value):
            found.add(f"://{login}@")
            passwords += [password := login.rpartition(":")[2], unquote(password)]
    return found | {password for password in passwords if len(password) >= _SHORTEST_PASSWORD}
