"""The ways in which people write ``cmd:``."""

import os
import subprocess
import sys

import pytest

from pytest_agentbench.agents.choice import choose
from pytest_agentbench.agents.installation import Installation
from pytest_agentbench.agents.programs import command_agent
from pytest_agentbench.agents.shell import relocate
from pytest_agentbench.core.errors import InputError

from ..support import counts

ANSWER = "print('from statistics import median as task_func')"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("A=1 timeout 5 ./go --fast > ./log 2>&1", "A=1 timeout 5 P:./go --fast > ./log 2>&1"),
        ("cat x.py | python -u a.py b.py && tee c.py", "P:cat x.py | P:python -u S:a.py b.py && P:tee c.py"),
        ("env -i python3 -m pkg.cli a.py", "env -i P:python3 -m M:pkg.cli a.py"),
        ("python -c 'import a.py' b.py", "P:python -c 'import a.py' b.py"),
        ("sh -ec 'node a.js; cat b.py'", "P:sh -ec 'P:node S:a.js; P:cat b.py'"),
        ('bash -c "sh -e a.sh $HOME"', 'P:bash -c "P:sh -e S:a.sh $HOME"'),
        ("cat > a.py <<E\npython b.py\nE", "P:cat > a.py <<E\npython b.py\nE"),
    ],
)
def test_programs_and_scripts_are_told_from_other_words(command, expected):
    assert relocate(command, lambda word, role, _: role != "argument" and f"{role[0].upper()}:{word}") == expected


def test_every_form_runs_with_what_it_imports(project, tmp_path, monkeypatch):
    """Each part prints a line of the answer, so one that fails to start fails the task."""
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "installed.py").write_text("")
    (site / "editable.pth").write_text(f"{project.path}/src\n")
    (venv / "bin/tool").write_text(f"#!{venv}/bin/python\nfrom editable.cli import main\nmain()\n")
    (venv / "bin/tool").chmod(0o755)
    (project.path / "linked").symlink_to(venv / "bin/tool")
    monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
    project.write("src/editable/__init__.py", "")
    project.write("src/editable/cli.py", "import installed, sibling\ndef main(): print('import os')")
    project.write("src/sibling.py", "")
    project.write("helper.py", "import installed")
    project.write("my dir/near.py", "import installed")
    project.write("my dir/script", "#!/usr/bin/env python3\nimport near\nprint('import re')").chmod(0o755)
    project.write("plain.py", "import helper\nprint('import sys')")
    project.write("pkg/__main__.py", f"import helper\n{ANSWER}")
    parts = ["tool", "./linked", f"'{project.path}/my dir/script'", "sh -c 'python plain.py'", "python -m pkg"]
    agent = f"--agent=cmd:{' && '.join(parts)}"
    project.run(agent, "-k", "median").assert_outcomes(passed=1)
    assert project.stored("median", "answer.json")["text"].count("import") == len(parts)

    project.write("src/sibling.py", "changed = True")
    project.refused(project.run(agent), "*the agent's source*")


def test_a_program_that_never_gets_to_its_model_stops_the_run(project, server):
    project.write("agent.py", "import a_library_that_is_missing")
    result = project.run("--agent=cmd:python agent.py", "--agentbench-arg=model=openai/m")
    result.stdout.fnmatch_lines(["The run was stopped.*", "*a_library_that_is_missing*"])
    assert project.figures()["counts"] == counts(error=1, unrun=9)


def test_a_program_that_has_worked_answers_for_its_own_crashes(project, server):
    project.write("agent.sh", "grep -q zip || exit 127; echo 'def task_func(): pass'")
    project.run("--agent=cmd:sh agent.sh", "--agentbench-arg=model=openai/m").assert_outcomes(failed=10)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's sandbox runs as another user")
def test_a_script_that_only_root_can_read_is_named(project, bwrap):
    project.write("agent.py", ANSWER).chmod(0o600)
    result = project.run("--agent=cmd:python agent.py")
    result.stdout.fnmatch_lines(["The run was stopped.*agent.py: Permission denied", "*all users may read*"])
    assert project.figures()["counts"] == counts(error=1, unrun=9)


def test_a_missing_script_and_an_environment_that_is_the_project_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py does not exist"):
        command_agent(choose("cmd:python absent.py", {}, tmp_path), tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(InputError, match="would show the agent your project"):
        command_agent(choose("cmd:bin/python -V", {}, tmp_path), tmp_path)


def test_a_scripts_neighbours_are_found_where_the_host_has_no_python_of_that_name(tmp_path, monkeypatch):
    (tmp_path / "agent.py").write_text("import neighbour")
    (tmp_path / "neighbour.py").write_text("")
    monkeypatch.setenv("PATH", os.devnull)
    agent = command_agent(choose("cmd:python agent.py", {}, tmp_path), tmp_path)
    assert sorted(path.name for path in agent.programs) == ["agent.py", "neighbour.py"]


def test_a_version_managers_python_is_followed_to_the_real_one(tmp_path, monkeypatch):
    (tmp_path / "shims").mkdir()
    (tmp_path / "shims/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    (tmp_path / "shims/python").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "shims"))
    assert str(Installation(tmp_path, tmp_path).add_program("python")) == sys.executable
