import io
import os
import shutil
import subprocess
import tarfile
import uuid
from contextlib import closing
from functools import partial

import filelock
import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.sandbox.docker import Docker
from pytest_agentbench.sandbox.docker.engine import connect, find_image
from pytest_agentbench.sandbox.runtime import Runtime

from ...engine import import_image
from ...support import unavailable, write_jsonl
from .support import FILES, FIXED, IMAGE, row

_PROGRAMS = ["bash", "git", "find", "stat", "tar", "patch"]
# The later history holds the fix in each place where git can keep a commit.
_HISTORY = f"""
set -e
git init -q -b main; git add -Af; mkdir helpers; git update-index --add --cacheinfo 160000,{"1" * 40},helpers
git commit -qm Start; git tag -am Release v1; git rev-parse HEAD
printf '{FIXED}' >calc.py; git commit -qam 'The fix'; git tag -am Release v2; git branch later; git notes add -m Note
git remote add origin https://example.invalid/calc; git update-ref refs/remotes/origin/main HEAD
git repack -qad; for pack in .git/objects/pack/*.pack; do touch "${{pack%pack}}keep"; done
echo stashed >>calc.py; git stash -q; git reset -q --hard v1
echo edited >tox.ini; mkdir build calc.egg-info; echo built >build/lib; echo old >calc.egg-info/entry_points.txt
"""
_ACTIVATE = "conda() { PATH=/opt/miniconda3/envs/$2/bin:$PATH; }\n"


@pytest.fixture(scope="session")
def own_row(podman, tmp_path_factory):
    """Makes rows for an image that is laid out as the official ones are, and that leaks as the older ones do."""
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        unavailable(f"{missing[0]} is not installed")
    root = tmp_path_factory.mktemp("image")
    for name, text in {
        **{f"testbed/{name}": text for name, text in FILES.items()},
        "opt/miniconda3/bin/activate": _ACTIVATE,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "opt/miniconda3/envs/testbed/bin").mkdir(parents=True)
    (root / "opt/miniconda3/envs/testbed/bin/python").symlink_to("/usr/bin/python3")
    person = {"NAME": "Developer", "EMAIL": "developer@example.invalid", "DATE": "2020-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in person.items()}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    commit = subprocess.check_output(["sh", "-c", _HISTORY], cwd=root / "testbed", env=env, text=True).strip()

    with filelock.FileLock(podman.removeprefix("unix://") + ".swebench"), connect() as api:
        if not find_image(api, IMAGE):
            import_image("localhost/with-git:latest", programs=list(map(shutil.which, _PROGRAMS)))
            container = api.create_container("localhost/with-git:latest", "true")["Id"]
            api.put_archive(container, "/", _archive(root))
            api.commit(container, *IMAGE.split(":"), changes=["ENV PATH=/usr/bin:/bin"])
            api.remove_container(container)
    return partial(row, commit=commit)


@pytest.fixture
def runtime(podman):
    with closing(Runtime(Docker(), print, uuid.uuid4().hex)) as runtime:
        yield runtime


@pytest.fixture
def make_task(own_row, tmp_path):
    def make(**changes):
        write_jsonl(path := tmp_path / f"{uuid.uuid4().hex}.jsonl", [own_row(**changes)])
        return load_benchmark("swebench", path).tasks()[0]

    return make


def _archive(folder):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for path in folder.iterdir():
            archive.add(path, path.name, filter=_as_root)
    return data.getvalue()


def _as_root(member):
    member.uid = member.gid = 0
    return member
