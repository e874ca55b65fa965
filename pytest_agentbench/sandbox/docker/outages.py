"""This module tells whether a build failed because of the network or because its Dockerfile is wrong.

A Dockerfile's author decides what its steps print. So for a Dockerfile that is not trusted, the log only says where to
look, and an outage counts when a request of our own fails too.
"""

import re
from collections.abc import Iterable

from ...core.errors import InfrastructureError
from .engine import connect, engine_faults, find_image

#: These package hosts are known to exist. Each name, as a log would mention it, maps to an address to probe.
PACKAGE_HOSTS = {
    host: f"{scheme}://{host}/"
    for scheme, hosts in {
        "http": "deb.debian.org security.debian.org archive.ubuntu.com security.ubuntu.com ports.ubuntu.com",
        "https": "dl-cdn.alpinelinux.org github.com raw.githubusercontent.com gitlab.com huggingface.co pypi.org "
        "files.pythonhosted.org download.pytorch.org conda.anaconda.org repo.anaconda.com registry.npmjs.org "
        "registry.yarnpkg.com nodejs.org deb.nodesource.com repo.maven.apache.org repo1.maven.org "
        "services.gradle.org plugins.gradle.org api.nuget.org packages.microsoft.com proxy.golang.org "
        "index.crates.io static.crates.io static.rust-lang.org rubygems.org",
    }.items()
    for host in hosts.split()
}
_DOCKER_HUB = "docker.io"
_REGISTRIES = {_DOCKER_HUB, "ghcr.io", "quay.io", "gcr.io", "mcr.microsoft.com", "public.ecr.aws", "nvcr.io"}
# Each phrase holds a space, so that the name of an image can never match one.
_COMPLAINT = re.compile(
    r"could not resolve (?:host|proxy|')|temporary failure (?:resolving|in name resolution)|unable to resolve host"
    r"|name or service not known|no such host|bad address '|server misbehaving|getaddrinfo E[A-Z_]+|unknown host"
    r"|network is unreachable|no route to host|connection (?:refused|reset|timed out|aborted|failed)"
    r"|(?:failed|unable) to connect|can't connect|(?:connect|read) E(?:CONN\w+|TIMEDOUT|NETUNREACH)"
    r"|(?:read|operation|connect) timed out|(?:i/o|handshake) timeout|timeout exceeded|context deadline exceeded"
    r"|(?:early|unexpected|\":) EOF|too many requests|pull rate limit|rate exceeded|internal server error|bad gateway"
    r"|service unavailable|gateway time-?out|(?:returned error:|HTTP error|status(?: code)?:?) (?:429|50[0234])\b",
    re.IGNORECASE,
)
_FROM = r"FROM[ \t]+(?:--\S+[ \t]+)*([\w./:@-]+)"
_STEP = re.compile(r"^(?:\[\d+/\d+\] )?STEP \d+/\d+ ?: (.*)", re.IGNORECASE | re.MULTILINE)
_PROBE_SECONDS = 15


def network_complaint(log: str, *, unless_in: str = "") -> str | None:
    """Return the last phrase in the log that reports a network fault, if there is one.

    A phrase that also occurs in ``unless_in`` does not count, because the log may only be repeating that text.
    """
    phrases = [phrase for phrase in _COMPLAINT.findall(log) if phrase.lower() not in unless_in.lower()]
    return phrases[-1] if phrases else None


def package_hosts_in(log: str) -> list[str]:
    return [host for host in PACKAGE_HOSTS if re.search(rf"(?<![\w.-]){re.escape(host)}(?!\.?[\w-])", log)]


def package_host_outage(log: str, written: str) -> str | None:
    """Describe a package host that a failed build complains of and that does not serve us either, if there is one.

    ``written`` is all that the build's untrusted author wrote.
    """
    import httpx2

    if not network_complaint(log, unless_in=written):
        return None
    for host in package_hosts_in(log):
        try:
            status = httpx2.head(PACKAGE_HOSTS[host], timeout=_PROBE_SECONDS).status_code
        except httpx2.TransportError as error:
            return f"{host} cannot be reached ({error})"
        if status in (429, 500, 502, 503, 504):
            return f"{host} answers with status {status}"
    return None


def registry_outage(log: str, trusted_dockerfile: str = "") -> str | None:
    """If a build stopped at an image that the engine lacks, pull that, and describe a network fault in doing so.

    Only the public registries and those of the trusted Dockerfile count, since any other may be made up.
    """
    steps = _STEP.findall(log)
    if not (steps and (base := re.match(_FROM, steps[-1], re.IGNORECASE))):
        return None
    image, trusted = base[1], re.findall(rf"^[ \t]*{_FROM}", trusted_dockerfile, re.IGNORECASE | re.MULTILINE)
    # "localhost" is no registry, but podman's prefix for an image that was made locally.
    if _registry(image) not in {*_REGISTRIES, *map(_registry, trusted)} - {"localhost"}:
        return None
    said = _pull_errors(image)
    return f"the image {image} cannot be pulled ({said})" if network_complaint(said) else None


def _pull_errors(image: str) -> str:
    from docker.errors import InvalidRepository

    with connect() as api:
        try:
            if find_image(api, image):
                return ""
            with engine_faults():
                events: Iterable[dict[str, str]] = api.pull(image, stream=True, decode=True)
                return "".join(event.get("error", "") for event in events)
        except (InfrastructureError, InvalidRepository) as error:
            return str(error)


def _registry(image: str) -> str:
    first, slash, _ = image.partition("/")
    return first if slash and (first == "localhost" or "." in first or ":" in first) else _DOCKER_HUB
