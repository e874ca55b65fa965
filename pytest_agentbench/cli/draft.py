"""Draft a task from a commit that fixed something and added tests for it."""

import argparse
import shlex
from pathlib import Path

from ..benchmarks.tasks.folder import PROMPT
from ..curation.drafting import DraftRequest, draft_task
from ..host.text import count, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commit", metavar="COMMIT", help="the fix; the agent starts from its first parent")
    add("--repository", type=Path, default=Path(), metavar="DIR", help="default: the current one")
    add("--output", type=Path, default=Path("tasks"), metavar="DIR", help="the folder of tasks; default: tasks")
    add("--name", help="the task's id; default: fix- and the start of the hash")
    add("--prompt", type=Path, metavar="FILE", help="the problem in words, such as the bug report")
    add("--command", help="runs the hidden tests; default: pytest on the commit's test files")
    add("--tests", action="append", default=[], metavar="PATTERN", help="further files that are tests; repeatable")
    needs = parser.add_mutually_exclusive_group().add_argument
    needs("--requirement", action="append", default=[], metavar="PACKAGE", help="a library to install; repeatable")
    needs("--image", help="a container image to work in")


def run(arguments: argparse.Namespace) -> int:
    request = DraftRequest(
        repository=arguments.repository,
        commit=arguments.commit,
        output=arguments.output,
        name=arguments.name,
        prompt=arguments.prompt,
        command=arguments.command,
        tests=arguments.tests,
        requirements=arguments.requirement,
        image=arguments.image,
    )
    task = draft_task(request)
    option = shlex.quote(f"--agentbench=tasks:{task.folder}")
    print(printable(f"Drafted {task.folder}, with {count(len(task.hidden_files), 'hidden file')}. Next:"))
    if not arguments.prompt:
        print(printable(f"  write {task.folder / PROMPT}"))
    print(printable(f"  pytest --agent=oracle {option}  # must pass\n  pytest --agent=null {option}  # must fail"))
    return 0
