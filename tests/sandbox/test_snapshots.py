"""Repository snapshots, through real git and real sandboxes."""

import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.sandbox import choose_sandbox
from pytest_agentbench.sandbox.runtime import Runtime
from pytest_agentbench.sandbox.snapshots import snapshot_workspace
from pytest_agentbench.sandbox.venvs import Recipe

from ..benchmarks.tasks.support import write_task
from ..support import counts

URL = "https://git.example.invalid/relay"
FIX = "the-later-remedy"


class Upstream:
    """A repository with a first commit, a buggy one that has two tags, and its fix."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        self.first = self.commit("Begin", {"main.py": "first\n", "src/notes.txt": "one\ntwo\n"})
        self.buggy = self.commit("Break it", {"main.py": "buggy\n"})
        self.git("tag", "1.0")
        self.git("tag", "rel/1.0", "-m", "Annotated")
        self.fix = self.commit(f"Apply {FIX}", {"main.py": f"{FIX}\n"})
        self.git("tag", "1.1", "-m", f"Holds {FIX}")

    def git(self, *arguments):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.path, text=True).strip()

    def commit(self, message, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "-m", message)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture
def upstream(scratch, empty_cache, monkeypatch):
    """Reached as a mirror of ``URL``, through git's own protocol. No other protocol is allowed."""
    settings = scratch / "gitconfig"
    settings.write_text(f'[url "file://{scratch}/mirrors/"]\ninsteadOf = https://git.example.invalid/\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    return Upstream(scratch / "mirrors/relay")


@pytest.fixture
def said():
    return []


def with_python(name):
    sandbox = choose_sandbox(name)
    sandbox.provide(Recipe(), print)
    return sandbox


@pytest.fixture(scope="module")
def local():
    return with_python("local")


@pytest.fixture
def open_snapshot(local, upstream, said):
    """Each call stands for a new worker, which has found its sandbox and its Python."""
    with ExitStack() as stack:

        def start(revision, sandbox=local, url=URL, files=()):
            runtime = Runtime(sandbox, said.append, "test")
            workspace = snapshot_workspace(url, revision, dict(files), runtime)
            stack.enter_context(closing(workspace._handle)).prepare()
            return workspace

        yield start


@pytest.fixture(params=["overlay", "copy"])
def isolating(request, bwrap, scratch, monkeypatch):
    monkeypatch.setenv("AGENTBENCH_OVERLAY", "0" if request.param == "copy" else "")
    # Not a failure even in CI, since no package can give a user, a kernel or a file system what it lacks.
    if request.param == "overlay" and not can_mount_an_overlay(scratch):
        pytest.skip("no overlay can be mounted here")
    return request.param


def can_mount_an_overlay(scratch):
    mount = f"mount -t overlay -o lowerdir={scratch}:/usr,redirect_dir=on overlay /tmp"
    return subprocess.run(["unshare", "--mount", *mount.split()], capture_output=True).returncode == 0


def output(workspace, command):
    result = workspace.run(command)
    assert result.exit_code == 0, result.output
    return result.output.strip()


def folders(path):
    return [each for each in path.glob("*") if each.is_dir()]


def clonings(lines):
    return [line for line in lines if line.startswith("Cloning")]


def test_each_way_to_name_a_commit_gives_the_same_snapshot(open_snapshot, upstream, empty_cache, said):
    for revision in ("1.0", "rel/1.0", upstream.buggy, upstream.buggy[:7]):
        assert output(open_snapshot(revision), "git rev-parse HEAD; cat main.py") == f"{upstream.buggy}\nbuggy"
    assert [path.name for path in folders(empty_cache / "snapshots")] == [upstream.buggy]
    assert clonings(said) == [f"Cloning {URL}. This happens once."]
    assert any("Receiving objects: 100%" in line for line in said)


@pytest.mark.parametrize("transport", ["protocol", "path"])
def test_ancestors_are_present_and_nothing_later(open_snapshot, upstream, transport):
    upstream.git("gc", "--aggressive")  # Older files become deltas against later ones.
    workspace = open_snapshot("rel/1.0", url=URL if transport == "protocol" else str(upstream.path))
    assert output(workspace, "git log --format=%H").split() == [upstream.buggy, upstream.first]
    objects = output(workspace, "git cat-file --batch-all-objects --batch-check='%(objectname)'").split()
    assert set(objects) == set(upstream.git("rev-list", "--objects", "--no-object-names", upstream.buggy).split())
    assert output(workspace, "git for-each-ref; git remote; git reflog; git status --short; git fsck --strict") == ""
    assert output(workspace, "find .git -type f ! -name 'pack-*' | sort").split() == [
        ".git/HEAD",
        ".git/config",
        ".git/index",
    ]
    assert "relay" not in workspace.read(".git/config")


def test_a_commit_on_no_branch_is_fetched_by_its_hash(open_snapshot, upstream, empty_cache):
    upstream.git("switch", "--detach", "1.0")
    stray = upstream.commit("On a deleted branch", {"main.py": "stray\n"})
    upstream.git("switch", "main")
    with pytest.raises(InfrastructureError, match=f"There is no commit for {URL} at {stray[:11]}"):
        open_snapshot(stray[:11])
    assert open_snapshot(stray).read("main.py") == "stray\n"
    assert not list(empty_cache.glob("clones/*/objects/??/*")), "another worker could see a part of these"


def test_a_new_tag_is_fetched_and_a_moved_one_changes_no_task(open_snapshot, upstream):
    open_snapshot("1.0")
    upstream.commit("Go on", {"main.py": "newer\n"})
    upstream.git("tag", "2.0")
    upstream.git("tag", "--force", "1.0")
    assert open_snapshot("2.0").read("main.py") == "newer\n"
    assert open_snapshot("1.0").read("main.py") == "buggy\n"


def test_a_snapshot_needs_neither_its_clone_nor_the_network(open_snapshot, upstream, empty_cache):
    open_snapshot("1.0")
    for folder in (upstream.path, empty_cache / "clones"):
        shutil.rmtree(folder)
    assert output(open_snapshot("1.0"), "git show HEAD~:main.py") == "first"


@pytest.mark.parametrize("revision", ["9.9", "0" * 40, "--all", "1.0:main.py"])
def test_an_unknown_revision_is_named(open_snapshot, empty_cache, revision):
    with pytest.raises(InfrastructureError, match=f"There is no commit for {URL} at {revision}"):
        open_snapshot(revision)
    assert folders(empty_cache / "snapshots") == []


def test_a_failed_clone_hides_its_password_and_is_tried_again(open_snapshot, upstream, empty_cache, scratch, said):
    url = "https://me:hunter2@git.example.invalid/relay"
    with pytest.raises(InfrastructureError, match=f"Cannot clone {URL}.*insteadOf") as failure:
        open_snapshot("1.0", url=url)
    assert folders(empty_cache / "clones") == []
    upstream.git("config", "--global", f"url.{upstream.path}.insteadOf", url)
    assert open_snapshot("1.0", url=url).read("main.py") == "buggy\n"
    notes = [path.read_text() for path in empty_cache.glob("*/.*.note")]
    assert "hunter2" not in str([failure.value, said, notes])


def test_a_mirror_may_lack_old_files_but_not_the_commits_own(open_snapshot, upstream, empty_cache):
    blob = upstream.git("rev-parse", f"{upstream.first}:main.py")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(InfrastructureError, match=r"(?s)Cannot make the snapshot.*main\.py"):
        open_snapshot(upstream.first, url=str(upstream.path))
    assert folders(empty_cache / "snapshots") == []
    assert open_snapshot("1.0", url=str(upstream.path)).read("main.py") == "buggy\n"


def test_a_shallow_mirror_gives_a_sound_snapshot(open_snapshot, upstream):
    upstream.git("clone", "--bare", "--depth=2", URL, "../shallow")
    workspace = open_snapshot(upstream.buggy, url=URL.replace("relay", "shallow"))
    assert output(workspace, "git log --format=%H; git fsck") == upstream.buggy


def test_the_users_own_settings_and_repository_play_no_part(open_snapshot, upstream, scratch, monkeypatch):
    own = Upstream(scratch / "own")
    before = {path: path.read_bytes() for path in own.path.rglob("*") if path.is_file()}
    for name, value in {"core.autocrlf": "true", "safe.bareRepository": "explicit"}.items():
        upstream.git("config", "--global", name, value)
    # As in a git hook.
    monkeypatch.setenv("GIT_DIR", str(own.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(own.path / ".git/index"))
    assert open_snapshot("1.0").read("src/notes.txt") == "one\ntwo\n"
    assert {path: path.read_bytes() for path in own.path.rglob("*") if path.is_file()} == before


def test_a_damaged_clone_does_not_stand_for_the_repository_around_it(open_snapshot, upstream, scratch, monkeypatch):
    own = Upstream(scratch / "own")
    monkeypatch.setenv("AGENTBENCH_CACHE", str(own.path / ".cache"))
    open_snapshot("1.0")
    next(own.path.glob(".cache/clones/*/HEAD")).unlink()
    with pytest.raises(InfrastructureError, match=r"is unusable\. Run `agentbench cache prune`"):
        open_snapshot("1.1")


def check_sixteen_at_once(open_snapshot, sandbox, scratch, said):
    (scratch / "log").write_bytes(b"\xff\x00")
    together = threading.Barrier(16, timeout=120)

    def attempt(number):
        together.wait()
        workspace = open_snapshot("1.0", sandbox, files={".artifacts/a b.log": scratch / "log"})
        edit = f"echo {number} >> main.py && mv src src{number} && git add --all"
        output(workspace, f"{edit} && git -c user.name=A -c user.email=a@example.invalid commit -qm {number}")
        together.wait()
        return output(workspace, "cat main.py; ls; git log --format=%s; od -An -tx1 .artifacts/*").split()

    with ThreadPoolExecutor(16) as threads:
        for number, seen in enumerate(threads.map(attempt, range(16))):
            assert seen == f"buggy {number} main.py src{number} {number} Break it Begin ff 00".split()
    assert len(clonings(said)) == sum(line.startswith("Making") for line in said) == 1
    assert output(open_snapshot("1.0", sandbox), "cat main.py; git status --short") == "buggy"


def test_sixteen_sandboxes_do_not_see_each_others_edits(open_snapshot, isolating, scratch, said):
    check_sixteen_at_once(open_snapshot, with_python("bwrap"), scratch, said)


def test_sixteen_local_folders_do_not_see_each_others_edits(open_snapshot, local, scratch, said):
    check_sixteen_at_once(open_snapshot, local, scratch, said)


def test_only_a_copy_takes_space_and_only_while_it_is_open(open_snapshot, isolating, empty_cache):
    workspace = open_snapshot("1.0", with_python("bwrap"))
    output(workspace, "mkdir -p a/b && chmod 0 a/b a")
    assert len(folders(empty_cache / "workspaces")) == (isolating == "copy")
    workspace._handle.close()
    assert folders(empty_cache / "workspaces") == []


RENAMES = """
git mv src lib && mkdir new && python3 -c 'import os; os.rename("lib", "new/lib"); os.rename(".git", "new/.git")'
cat new/lib/notes.txt; ls -A
"""


def test_the_repositorys_folders_can_be_renamed(open_snapshot, isolating):
    sandbox = with_python("bwrap")
    assert output(open_snapshot("1.0", sandbox), RENAMES).split() == ["one", "two", "main.py", "new"]
    assert output(open_snapshot("1.0", sandbox), "ls -A").split() == [".git", "main.py", "src"]


def test_a_repository_changes_neither_the_variables_nor_the_privileges(open_snapshot, isolating):
    sandbox, command = with_python("bwrap"), "env | sort; id; grep -e Cap -e NoNewPrivs /proc/self/status"
    empty = Runtime(sandbox, print, "test").workspace([])
    with closing(empty._handle):
        assert output(open_snapshot("1.0", sandbox), command) == output(empty, command)


@pytest.mark.parametrize("name", ["local", "docker"])
def test_they_can_be_renamed_in_the_other_sandboxes(request, open_snapshot, name):
    if name == "docker":
        request.getfixturevalue("podman")
    workspace = open_snapshot("1.0", with_python(name))
    assert output(workspace, """python3 -c 'import os; os.rename("src", "lib")'; ls lib""") == "notes.txt"


@pytest.mark.parametrize("length", [255, 256])
def test_so_can_a_folder_whose_path_is_as_long_as_an_overlay_remembers(open_snapshot, upstream, bwrap, length):
    deep = f"src/{'d' * (length - 4)}"
    workspace = open_snapshot(upstream.commit("Nest", {f"{deep}/file": ""}), with_python("bwrap"))
    assert output(workspace, f"git mv {deep} shallow && ls shallow") == "file"


def test_an_agent_that_renames_a_folder_passes(project):
    command = 'command = "test -f new/calc.py && test ! -e old/calc.py"'
    patch = "diff --git a/old/calc.py b/new/calc.py\nsimilarity index 100%\n"
    patch += "rename from old/calc.py\nrename to new/calc.py\n"
    files = {"task.toml": command, "reference.patch": patch, "files/old/calc.py": "x = 1\n"}
    write_task(project.path / "tasks/move", files)
    project.run("--agent=cmd:git mv old new", "--agentbench=tasks:tasks").assert_outcomes(passed=1)


def dataset(project, incidents):
    """The option that runs these incidents, each with a revision."""
    systems = {name.partition("-")[0] for name in incidents}
    listing = {system: {"url": f"https://git.example.invalid/{system}"} for system in systems}
    project.write("data/benchmark/systems.json", json.dumps(listing))
    for name, revision in incidents.items():
        folder = f"data/benchmark/bugs/{name.replace('-', '/')}"
        report = {"title": "It stops", "description": "See the log.", "branch": revision, "artifact_dir": "attached"}
        links = {"issue_link": f"https://example.invalid/{name}", "fix_link": f"https://example.invalid/{FIX}"}
        block = {"file": "main.py", "function": "labelled_function", "start_line": 1, "end_line": 2}
        project.write(f"{folder}/report.json", json.dumps(report | links))
        project.write(f"{folder}/blocks.json", json.dumps([block]))
        project.write(f"{folder}/attached/server.log", "ERROR stopped\n")
    return "--agentbench=distdebug:data"


STAGING_AGENT = """
import json
def agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(workspace.read(".artifacts/server.log"))
    block = {"file": "main.py", "function": "labelled_function", "start_line": 1, "end_line": 2}
    blocks = [{**block, "bug_contribution": "It stops.", "patch": "Go on."}]
    for diagnosis, valid in [({}, False), ({"buggy_blocks": blocks, "bug_cause_description": "It stops."}, True)]:
        workspace.write("diagnosis.json", json.dumps(diagnosis))
        assert (workspace.run("python3 .validate_diagnosis.py diagnosis.json").exit_code == 0) == valid
"""


def test_a_run_clones_what_it_selects_once_and_a_failed_clone_is_an_error(project, upstream, scratch, monkeypatch):
    option = dataset(project, {"relay-1": "1.0", "relay-2": "1.1", "relay-3": "1.0", "gone-1": "1.0", "spare-1": "1.0"})
    project.write("my_agent.py", STAGING_AGENT)
    monkeypatch.setenv("GIT_TRACE", str(scratch / "trace"))
    result = project.run("--agent=my_agent", option, "-n2", "-k", "not spare")
    result.stdout.fnmatch_lines([f"Cloning {URL}*", "Cannot clone https://git.example.invalid/gone*"])
    assert project.figures("distdebug")["counts"] == counts(passed=3, error=1)
    assert project.figures("distdebug")["score"] == 1
    assert project.calls() == ["ERROR stopped"] * 3
    commands = [line for line in (scratch / "trace").read_text().splitlines() if "built-in: git clone" in line]
    assert sorted(line.split()[-2].rpartition("/")[2] for line in commands) == ["gone", "relay"]

    Upstream(scratch / "mirrors/gone")
    project.run("--agent=my_agent", option, "-k", "not spare").assert_outcomes(passed=4)
    assert len(project.calls()) == 4


# The words reach the sandbox only after each dump is made, so that the search does not find itself.
# The machine's own programs and libraries are too many to read, so only their paths are searched.
SEARCHING_AGENT = r"""
import json, os, sys

SKIPPED = " -o ".join(f"-path {path}" for path in ("/proc", "/dev", "/usr", sys.base_prefix))
PLACES = {
    "files": f"find / '(' {SKIPPED} ')' -prune -o -type f -exec cat {{}} +",
    "paths": r"find / -path /proc -prune -o -printf '%p %l\n'",
    "environment": "env; uname -a; id",
    "proc": "cat /proc/[0-9]*/{cmdline,environ,comm,mountinfo,maps,cgroup}; ls -l /proc/[0-9]*/{fd,cwd,exe}",
    "git": "git cat-file --batch-all-objects --batch; git for-each-ref; git reflog; git remote -v",
}

def search(workspace, words, env):
    found = {}
    for place, command in PLACES.items():
        assert not workspace.run(f"({command}) > /dev/shm/dump 2>&1", env=env, timeout=300).timed_out
        matches = workspace.run("grep -aoFf - /dev/shm/dump; rm /dev/shm/dump", stdin="\n".join(words))
        found[place] = sorted(set(matches.output.split()))
    return found

def agent(problem, workspace):
    words = os.environ["WORDS"].split()
    planted = {"WORD": "a-planted-word"}
    workspace.run("echo $WORD > /tmp/note; touch ~/$WORD; echo $WORD | git hash-object -w --stdin", env=planted)
    found = search(workspace, [*words, planted["WORD"]], planted)
    with open("found.json", "w") as file:
        json.dump({**found, "problem": [word for word in words if word in repr(problem)]}, file)
"""


def test_an_agent_that_searches_its_sandbox_finds_no_label_id_or_fix(project, upstream, isolating, monkeypatch):
    option = dataset(project, {"relay-73519246": "1.0"})
    project.write("my_agent.py", SEARCHING_AGENT)
    words = ["73519246", "labelled_function", FIX, upstream.fix, "test_diagnosis["]
    monkeypatch.setenv("WORDS", " ".join(words))
    project.run("--agent=my_agent", option).assert_outcomes(failed=1)
    planted = {place: ["a-planted-word"] for place in ("files", "paths", "environment", "proc", "git")}
    assert json.loads((project.path / "found.json").read_text()) == {**planted, "problem": []}
