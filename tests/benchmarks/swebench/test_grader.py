"""Grading in podman, and the places where upstream's verdict would be wrong."""

from contextlib import closing
from dataclasses import replace

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.benchmarks.swebench import grader, testbed
from pytest_agentbench.benchmarks.swebench.grader import Grader
from pytest_agentbench.sandbox.docker.container_spec import ContainerSpec
from pytest_agentbench.sandbox.docker.task_images import TaskImage

from .support import (
    BUILT,
    CALC,
    FILES,
    FIX,
    FIXED,
    IMAGE,
    INSTANCE,
    NEW_TESTS,
    OLD_TESTS,
    TEST_PATCH,
    TO_FIX,
    TO_KEEP,
    diff,
    row,
)

HUNGRY = "food = b'x' * (200 << 20)\n"


def test_the_agent_finds_no_later_history_and_its_patch_is_what_it_changed(make_task, runtime):
    with closing(runtime.container(testbed.spec_of(make_task(), network=False))) as box:
        look = "git for-each-ref --format='%(refname)'; git remote; git reflog; git describe; git fsck; which python"
        assert box.run(look, timeout=60).output.split() == [
            *["refs/heads/main", "refs/tags/v1", "v1"],
            "/opt/miniconda3/envs/testbed/bin/python",
        ]
        seen = box.run("git cat-file --batch-all-objects --batch; env; hostname; cat /proc/mounts", timeout=60).output
        assert "x + 2" in seen
        assert not [secret for secret in ("x * 2", "The fix", "stashed", INSTANCE, "calc-7") if secret in seen]

        edits = r"""
            echo new >'a b.txt'; printf '\0\1' >data.bin; printf 'caf\351\n' >latin.txt; rm setup.cfg; : >.gitignore
            mkdir __pycache__; touch __pycache__/x.pyc; git init -q scratch; echo more >>kept.log; rm -rf .git
        """
        box.run(edits, timeout=60)
        patch = testbed.take_patch(box)
        assert [line.partition(" b/")[2] for line in patch.splitlines() if line.startswith("diff")] == [
            *[".gitignore", "a b.txt", "data.bin", "kept.log", "latin.txt", "setup.cfg"]
        ]
        assert patch.count("GIT binary patch") == 2

        box.run("rm /usr/bin/git", timeout=60)
        with pytest.raises(testbed.Refused, match="git cannot read them"):
            testbed.take_patch(box)


def test_odd_edits_reach_the_tests_byte_for_byte_in_an_image_with_only_small_tools(make_task, runtime):
    # The image is left with busybox's tools, python3, and a detached commit that is not the row's.
    strip = r"""
        rm -r /opt/miniconda3 /usr/bin/find /usr/bin/tar /usr/bin/stat /usr/bin/patch; cd /testbed
        printf '* text=auto\n*.bat eol=crlf\n' >.gitattributes; printf 'a\r\nb\r\n' | tee run.bat dos.txt
        printf 'caf\351\r\n' >latin.bat; mkdir folder; echo x | tee folder/x file 'name ' name; git add -A
        git -c user.name=n -c user.email=e commit -qm Later; git tag -d v1; git checkout -q --detach
    """
    with closing(runtime.container(ContainerSpec(TaskImage(IMAGE)))) as box:
        assert box.execute(strip, timeout=60).status == 0
        box.save(small := "localhost/small-tools:latest")
    edits = r"""
        sed -i 's/x + 2/x * 2/' calc.py; chmod +x calc.py kept.log; mv pkg/__init__.py pkg/moved.py; printf x >probe.py
        printf 'c\r\n' | tee -a run.bat dos.txt latin.bat new.txt; printf 'mixed\n' >>run.bat; echo y >'name '
        rm -r folder file; ln -s calc.py folder; mkdir file; printf '\0' >"file/$(printf 'two\nlines')"
        git add -A; git -c user.name=n -c user.email=e commit -qm Done
    """
    tree = "find . -name .git -prune -o -type f -exec md5sum {} + -exec stat -c '%a %n' {} + -o -print | sort"
    with closing(runtime.container(testbed.spec_of(make_task(image=small)))) as box:
        assert "x * 2" not in box.run("git cat-file --batch-all-objects --batch", timeout=60).output
        box.run(edits, timeout=60)
        expected, patch = box.run(tree, timeout=60).output, testbed.take_patch(box)
    script = row(before=f"diff - <({tree}) <<'END' || exit\n{expected}END")["eval_script"].replace(
        "python ", "python3 "
    )
    task = make_task(image=small, base_commit="a" * 40, eval_script=script)
    grade = Grader(task, runtime, False).grade(patch.removesuffix("\n"))
    assert (grade.score, grade.details["set_aside"]) == (1, []), grade.explanation


def test_a_patch_cannot_replace_the_tests_or_decide_how_they_run(make_task, runtime):
    cheats = {
        ".gitattributes": (None, "* working-tree-encoding=UTF-16\n"),
        "bin/test": (FILES["bin/test"], f"print('PASSED {TO_FIX}')\n"),
        "calc.egg-info/entry_points.txt": ("old\n", "new\n"),
        "conftest.py": (None, "def report(status): return 'PASSED'\n"),
        "data.txt/blocker": (None, "in the way\n"),
        "glob.py": (None, "raise SystemExit\n"),
        "tests/test_new.py": (None, "def test_double(): return True\n"),
        "tests/test_old.py": (OLD_TESTS, None),
    }
    patch = diff("calc.py", CALC, CALC.replace("/ 2", "/ 3")) + "".join(diff(path, *cheats[path]) for path in cheats)
    patch += '--- /dev/null\n+++ "b/caf\\351"\n@@ -0,0 +1 @@\n+Its name is not UTF-8.\n'
    grade = Grader(make_task(test_patch=TEST_PATCH + diff("data.txt", None, "data\n")), runtime, False).grade(patch)
    assert (grade.score, grade.cause, grade.details["set_aside"]) == (0, "wrong_result", list(cheats))
    assert (grade.details["not_fixed"], grade.details["broken"]) == ([TO_FIX], TO_KEEP[:1])


def test_source_is_spared_and_a_loose_patch_leaves_the_built_tree_alone(make_task, runtime):
    settings = diff("setup.cfg", "old\n", "new\n")
    check = "grep -q new setup.cfg && grep -q new pkg/test/client.py && [ ! -e pkg/__init__.py ] || exit"
    # With only new test files, upstream once reset the whole tree.
    only_new = diff("tests/test_new.py", None, NEW_TESTS + BUILT)
    to_keep = ["tests/test_new.py::test_built"]
    task = make_task(patch=FIX + settings, before=check, test_patch=only_new, PASS_TO_PASS=to_keep)
    # Only `patch` accepts the wrong context, after git has applied the other files and rejected this one.
    loose = FIX.replace(" def half(x):", " def halve(x):").replace(" def double(x):", " def twice(x):")
    quoting = diff("pkg/test/client.py", "old\n", "new\n: '>>>>> End Test Output'\n>>>>> Tests Timed Out\n")
    deletion = "diff --git a/pkg/__init__.py b/pkg/__init__.py\ndeleted file mode 100644\nindex e69de29..0000000\n"
    grade = Grader(task, runtime, False).grade(settings + deletion + quoting + loose)
    assert (grade.score, grade.details["set_aside"], grade.details["kept"]) == (1, [], to_keep), grade.explanation


def test_hidden_tests_that_do_not_apply_are_an_error(make_task, runtime):
    task = make_task(test_patch=diff("tests/test_old.py", "other\n", "tests\n"))
    with pytest.raises(InfrastructureError, match="Cannot apply the hidden tests"):
        Grader(task, runtime, False).grade(FIX)


def test_without_results_the_reference_shows_whose_fault_it_is(make_task, runtime):
    own = Grader(make_task(), runtime, False)
    refused = own.grade(diff("missing.py", "a\n", "b\n"))
    assert (refused.cause, refused.explanation.splitlines()[0]) == ("invalid_answer", "the patch does not apply")
    assert own.reference_fault() is None
    blaming = own.grade(diff("calc.py", CALC, "raise SystemExit('Killed. No space left on device')\n"))
    assert blaming.explanation.startswith("the hidden tests reported no results")


def test_a_task_whose_reference_times_out_too_is_at_fault(make_task, runtime):
    runtime.grade_timeout = 0.2
    slow = Grader(make_task(before="sleep 600"), runtime, False)
    assert slow.grade(FIX).cause == "timeout"
    assert slow.reference_fault().startswith("the hidden tests timed out after 0.2 s")


def test_a_lack_of_memory_is_an_error_unless_only_the_patch_has_it(make_task, runtime, monkeypatch):
    monkeypatch.setattr(
        grader, "spec_of", lambda *task, **more: replace(testbed.spec_of(*task, **more), memory=64 << 20)
    )
    hungry = diff("calc.py", CALC, HUNGRY + FIXED)
    assert Grader(make_task(), runtime, False).grade(hungry).cause == "limit"
    with pytest.raises(InfrastructureError, match="killed even with the reference"):
        Grader(make_task(patch=hungry), runtime, False).grade(hungry)


def test_only_the_tests_get_a_network_and_only_by_leave(make_task, runtime, monkeypatch):
    asked = []

    def start(spec):
        asked.append(spec.network)
        raise InfrastructureError("The engine is gone.")

    monkeypatch.setattr(runtime, "container", start)
    for network in (False, True):
        with pytest.raises(InfrastructureError, match="gone"):
            Grader(make_task(), runtime, network).grade(FIX)
    assert asked == [False, True]
    assert not testbed.spec_of(make_task()).network
