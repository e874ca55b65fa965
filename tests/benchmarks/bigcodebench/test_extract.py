import ast
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentbench.benchmarks.bigcodebench.extract import extract_code

SIGNATURE = "def task_func(x):\n"
CODE = "import math\n\ndef task_func(x):\n    return math.floor(x)\n"
PROSE = "Here's what I'd do (in short: use `math`"


def extract(reply):
    return extract_code(reply, "task_func", SIGNATURE)


def same(actual, expected):
    assert ast.dump(ast.parse(actual)) == ast.dump(ast.parse(expected)), actual


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f" {CODE}",
        CODE.replace("\n", "\r\n"),
        f"{PROSE}\n```python\n{CODE}```\n{PROSE}",
        f"{PROSE}\n```python\n{CODE}",
        f"{CODE}```\n{PROSE}",
        f"{PROSE}\n\n{CODE}\n{PROSE}",
        f"Here: ```python\n{CODE.rstrip()}```",
        f"~~~py\n{CODE}~~~",
        f'A stray """ in prose.\n```\n{CODE}```\nAnd another """.',
        f"1. Write it:\n   ```python\n{textwrap.indent(CODE, '   ')}   ```",
        f"```bash\npip install math\n```\n```python\n{CODE}```\n```python\nimport pytest\nassert task_func(1)\n```",
        f"```python\nimport math\n```\nThen:\n```python\n{CODE.partition(chr(10))[2]}```",
        f"```python\ndef task_func(x):\n    return 'draft'\n```\nBetter:\n```python\n{CODE}```",
        f"```python\n{CODE}```\nIts signature:\n```python\ndef task_func(x):\n    ...\n```",
        f"```python\n{CODE}```\nAgain:\n```python\ndef task_func(x):\n    y = 1\n    return math.floor(",
        f"<think>\n```python\nimport nope\ndef task_func(x): return 0\n</think>\n{CODE}",
        f"<answer>\n{CODE.rstrip()}</answer>",
        f"<answer><code>{CODE.rstrip()}</code></answer> That's it.",
        f"[PYTHON]{CODE.rstrip()}[/PYTHON]",
        f"{CODE.rstrip()}<|im_end|>",
        f"```python\n{CODE.rstrip()}```</s>",
        f"from __future__ import annotations\n{CODE}",
        f"{CODE}\nx = input()\nresult = task_func(x)\nprint(result)",
        f"{CODE}\nif __name__ == '__main__':\n    math = None",
        f"{CODE}\ndef test_it():\n    assert task_func(1.5) == 1\ntest_it()",
    ],
)
def test_the_code_is_found_and_the_rest_is_dropped(reply):
    same(extract(reply), CODE)


@pytest.mark.parametrize(
    "code",
    [
        "import functools\n@functools.cache\n@other(\n1\n)\ndef task_func(x):\n    return x",
        "try:\n    import ujson as json\nexcept ImportError:\n    import json\n"
        "def task_func(x):\n    return json.dumps(x)",
        "def task_func(x):\n    return helper(x)\ndef helper(x):\n    return Box(x)\n"
        "class Box:\n    size = LIMIT\nLIMIT = 3",
        "A, B = 1, 2\nTABLE: dict = {\n'a': A,\n}\nfor n in range(B):\n    TABLE[n] = n\n"
        "def task_func(x):\n    return TABLE[x]",
        'def task_func(x):\n    """Use:\n```python\ntask_func(1)\n```\n    \n    """\n'
        '    return """\ndef not_code():\n"""',
        "def task_func(x):\n# flush left\n    return x + \\\n1",
        "def task_func(x):\n    return x.split('</think>') + ['```']",
        "def task_func(x):\n    return '<b>x</b>' + \"</s>\" + '''\n<p>\n</p>'''  # </i>",
        "x = 5\ndef task_func(x=x):\n    return x",
        "count = 0\ndef task_func(x):\n    global count\n    count += 1",
        "def solve(x):\n    return x\ntask_func = solve",
        "async def task_func(x):\n    return await task_func(x - 1)",
        "ROWS = []\nfor n in range(3):\n    ROWS.append(n)\ndef task_func(x):\n    return ROWS[x]",
        "ROWS = []\nROWS.append(1)\nROWS.extend([\n2,\n])\ndef task_func(x):\n    return ROWS[x]",
        "TABLE = {'a': []}\nTABLE.update(b=[])\nTABLE['a'].append(1)\ndef task_func(x):\n    return TABLE[x]",
        "n = 2\ndef task_func(x):\n    return [n for n in x] * n",
        "size = 2\ndef task_func(x):\n    def inner(size):\n        return size\n    return inner(size)",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Sure:\n```python\n{}\n```\nDone."])
def test_all_that_the_function_needs_is_kept(code, frame):
    same(extract(frame.format(code)), code)


@pytest.mark.parametrize(
    "example",
    ["SEEN = []\nSEEN.append(1)", "y = input()", "inner = input()", "ROWS.append(task_func(1))"],
    ids=["unused", "local", "enclosed", "result"],
)
def test_an_example_that_the_function_does_not_read_is_dropped(example):
    code = "ROWS = []\ndef task_func(x):\n    y = ROWS\n    def inner():\n        return y\n    return lambda: inner()"
    same(extract(f"{code}\n{example}"), code)


@pytest.mark.parametrize("change", ["TABLE['a'] = 1", "TABLE.update(a=1)", "TABLE |= {'a': 1}"])
def test_changing_a_name_does_not_hide_the_earlier_block_that_sets_it(change):
    code = f"{change}\ndef task_func(x):\n    return TABLE[x]"
    same(extract(f"```python\nTABLE = {{}}\n```\nThen:\n```python\n{code}\n```"), f"TABLE = {{}}\n{code}")


def test_an_example_that_calls_a_librarys_append_does_not_replace_its_import():
    code = "def task_func(x):\n    return np.sum(x)"
    reply = f"```python\nimport numpy as np\n```\n```python\n{code}\ndata = np.append([1], 2)\n```"
    same(extract(reply), f"import numpy as np\n{code}")


def test_a_helper_comes_from_the_functions_own_block_before_an_earlier_draft():
    code = "def task_func(x):\n    return helper(x)\ndef helper(x):\n    return 'final'"
    same(extract(f"```python\ndef helper(x):\n    return 'draft'\n```\nBetter:\n```python\n{code}\n```"), code)


@pytest.mark.parametrize(
    "reply",
    [
        "    y = x\n    return y",
        "y = x\nreturn y",
        "y = x\n    return y",
        "    y = x\n    return y\n```\nThat is all.",
        "The body:\n```python\n    y = x\n    return y\n```",
        "    y = x\n    return y\n\nprint(task_func(1))",
    ],
)
def test_a_bare_body_gets_its_signature(reply):
    same(extract(reply), f"{SIGNATURE}    y = x\n    return y")


def test_a_reply_that_ends_inside_its_reasoning_has_no_code():
    assert extract(f"<think>\nA first try:\n```python\n{CODE}```\nBut perhaps") == ""


def test_a_reply_that_was_cut_off_keeps_its_whole_lines():
    same(extract(f"{CODE}    if x:\n        print('never clo"), CODE)


def test_broken_code_is_kept_for_the_grader_to_name_its_fault():
    assert extract("Try:\n```python\ndef task_func(x)\n    return x\n```") == "def task_func(x)\n    return x"


PIECES = ["```", "```python", "'''", '"""', "(", ")", "\\", "\n", "\r", "    ", "\t", "\x00", "\x0c", "#", "@", ";"]
PIECES += ["def task_func(x):", "return x", "import os", "x = 1", "else:", "class A:", "</think>", "\udc80", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_no_reply_raises_and_the_real_code_after_it_is_found(noise):
    assert isinstance(extract(noise), str)
    if "'''" not in noise and '"""' not in noise:
        assert "return math.floor(x)" in extract(f"{noise}\n```python\n{CODE}```")


@pytest.mark.parametrize("line", ["def task_func(x):", "x = (", "    if x", "```", "x = 1", "from from from"])
def test_the_parser_sees_each_line_a_bounded_number_of_times(line, monkeypatch):
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda source: parsed.append(len(source)) or parse(source))
    reply = f"{line}\n" * 2000
    extract(reply)
    assert sum(parsed) < 50 * len(reply)
