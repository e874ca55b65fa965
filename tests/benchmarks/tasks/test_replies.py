"""Diffs as models write them."""

import pytest

from pytest_agentbench.benchmarks.diffs import diff_in
from pytest_agentbench.benchmarks.index import File, commit_files, index_of
from pytest_agentbench.benchmarks.mending import apply_diff

START = {
    "src/a.py": "one\ntwo\nthree\n\nfour\nfive\n",
    "twice": "x\ny\nx\ny\n",
    "page.md": "```\ncode\n```\n<b>old</b>\n-- note\n",
    "open": "first\nlast",
    "odd ": "x\n",
    "alike": "a:\n  pass\nb:\n  pass\n",
}
HEAD = "--- a/src/a.py\n+++ b/src/a.py\n"
BODY = " one\n-two\n+2\n three\n"
A = f"{HEAD}@@ -1,3 +1,3 @@\n{BODY}"
LOWER = "@@ -5,2 +5,2 @@\n four\n-five\n+5\n"
NEW = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n"
FIXED = {"src/a.py": START["src/a.py"].replace("two", "2")}
BOTH = {"src/a.py": FIXED["src/a.py"].replace("five", "5")}
WITH_NEW = {**FIXED, "new": "new\n"}

TWICE, ALIKE = "--- a/twice\n+++ b/twice\n", "--- a/alike\n+++ b/alike\n"
DIV = "--- a/twice\n+++ b/twice\n@@ -4 +4,2 @@\n y\n+</div>\n"
WITH_DIV = {"twice": "x\ny\nx\ny\n</div>\n"}


def fenced(*diffs):
    return "Then:\n".join(f"```diff\n{diff}```\n" for diff in diffs)


@pytest.fixture(scope="module")
def changes_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    commit_files(folder, {path: File("100644", text.encode()) for path, text in START.items()})

    def apply(reply):
        with index_of(folder / "objects", (folder / "refs/heads/main").read_text().strip()) as index:
            refusal = apply_diff(index, diff_in(reply))
            return refusal or {path: index.blob(new).decode() for path, (_, new) in index.changes().items()}

    return apply


@pytest.mark.parametrize(
    ("reply", "changes"),
    [
        (f"Here:\n\n{A}\nThat is all.\n", FIXED),
        (f"Here:\n\n{A}\n- It was wrong.\n- Now it is right.\n", FIXED),
        (f"{A}-- \n2.39.5\n", FIXED),
        (f"<patch>\n{A}</patch>", FIXED),
        (f"<patch>{A.strip()}</patch>\n\nDone.", FIXED),
        (f"<answer>\n```diff\n{A.strip()}```</answer><|im_end|>", FIXED),
        (f"{A.strip()}<|im_end|>", FIXED),
        (f"```diff\n{A}", FIXED),
        (f"~~~diff\n{A}~~~\n".replace("\n", "\r\n"), FIXED),
        ("1. Do this:\n" + "".join(f"   {line}\n" for line in f"```\n{A}```".split("\n")), FIXED),
        (A.replace("a/src", "src").replace("b/src", "src"), FIXED),
        (f"```diff\n{A}```\nAnd:\n```diff\n{NEW}```", WITH_NEW),
        (f"```diff\n{A}```\nAnd:\n```diff\n{HEAD}{LOWER}```", BOTH),
        (f"```diff\n{A}```\nAnd:\n```diff\n{LOWER}```", BOTH),
        (f"```diff\n{A.replace('+2', '+3')}```\nNo, rather:\n```diff\n{A}```", FIXED),
        (f"<think>\n{NEW}</think>\n{A}", FIXED),
        (f"Well.\n<think>\n{NEW}No.</think>\n{A}", FIXED),
        (f"{A}\n<think>\n{NEW}", FIXED),
        (f"```\n<think>\n```\n{A}", FIXED),
        (
            fenced(f"{ALIKE}@@ -1,2 +1,2 @@\n a:\n-  pass\n+  1\n", f"{ALIKE}@@ -3,2 +3,2 @@\n b:\n-  pass\n+  2\n"),
            {"alike": "a:\n  1\nb:\n  2\n"},
        ),
        (
            fenced(f"{ALIKE}@@\n a:\n-  pass\n+  1\n b:\n", f"{ALIKE}@@\n b:\n-  pass\n+  2\n"),
            {"alike": "a:\n  1\nb:\n  2\n"},
        ),
        (fenced(*(f"{TWICE}@@ -{at},2 +{at},2 @@\n x\n-y\n+z\n" for at in (1, 3))), {"twice": "x\nz\nx\nz\n"}),
        (fenced(A.replace("1,3", "21,3"), A), FIXED),
        (fenced(A.replace("1,3", "21,3").replace("+2\n", "+3\n"), A), FIXED),
        (fenced(A + LOWER.replace("+5\n", "+6\n"), HEAD + LOWER), BOTH),
        (f"{TWICE}@@ -2,0 +3 @@\n+new\n", {"twice": "x\ny\nnew\nx\ny\n"}),
        (f"{TWICE}@@ -2 +2 @@\n-y\n+z\n", {"twice": "x\nz\nx\ny\n"}),
        (fenced(f"{TWICE}@@ -1,0 +2 @@\n+1\n", f"{TWICE}@@ -3,0 +4 @@\n+3\n"), {"twice": "x\n1\ny\nx\n3\ny\n"}),
        ("--- a/odd \t\n+++ b/odd \t\n@@ -1 +1 @@\n-x\n+y\n", {"odd ": "y\n"}),
        (f"The `<div>` is never closed.\n{fenced(DIV)}", WITH_DIV),
        (f"The <div> is never closed.\n{DIV}", WITH_DIV),
        (f"It never closes the <div>\n{fenced(DIV)}", WITH_DIV),
        (f"{A}\n+more\n", {"src/a.py": FIXED["src/a.py"].replace("four", "more\nfour")}),
        (f"{A}\n+ It is right now.\n", FIXED),
        (f"{HEAD}@@ -1,7 +1,8 @@\n{BODY}", FIXED),
        (f"{HEAD}@@ -1,4 +1,4 @@\n{BODY}{NEW}", WITH_NEW),
        (f"{HEAD}@@ -1,2 +1,2 @@\n{BODY}", FIXED),
        (f"{HEAD}@@ -1,3 +1,3 @@\n{BODY}\n four\n-five\n+5\n", BOTH),
        (f"{HEAD}@@ ... @@\n-five\n+5\n@@\n-two\n+2\n", BOTH),
        (f"{HEAD}@@ -40,9 +40,9 @@\n{BODY}\n- A list.\n", FIXED),
        (f"{NEW}+more\n", {"new": "new\nmore\n"}),
        ("--- a/open\n+++ b/open\n@@ -1,5 +1,5 @@\n-first\n+1\n last\n", {"open": "1\nlast\n"}),
        (
            "<patch>\n```diff\n--- a/page.md\n+++ b/page.md\n@@ -3,3 +3,2 @@\n"
            " ```\n-<b>old</b>\n--- note\n+<b>new</b>\n```",
            {"page.md": "```\ncode\n```\n<b>new</b>\n"},
        ),
    ],
)
def test_a_right_diff_is_taken(changes_of, reply, changes):
    assert changes_of(reply) == changes


def test_a_wrong_header_is_mended_only_if_the_hunk_fits_one_place(changes_of):
    head = "--- a/twice\n+++ b/twice\n"
    assert changes_of(f"{head}@@ -3,2 +3,2 @@\n x\n-y\n+z\n") == {"twice": "x\ny\nx\nz\n"}
    assert "fits 2 places" in changes_of(f"{head}@@ -3,5 +3,5 @@\n x\n-y\n+z\n")
    assert "fits nowhere" in changes_of(f"{HEAD}@@ -1,2 +1,2 @@\n{BODY}-never\n+there\n")


@pytest.mark.parametrize("opening", ["", "Let me see.\n"])
def test_a_reply_that_ends_inside_its_reasoning_has_no_diff(opening):
    assert diff_in(f"{opening}<think>\nPerhaps:\n```diff\n{A}```\nBut") == ""
