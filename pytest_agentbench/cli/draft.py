"""Draft tasks from the commits that fixed something and added tests for it."""

import argparse
import os
import shlex
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ..agents.choice import ChosenModel
from ..benchmarks.tasks.folder import PROMPT
from ..core.errors import InputError
from ..curation.budget import DatasetBudget
from ..curation.bug_reports import BugReporter, write_prompts
from ..curation.drafting import PLACEHOLDER_PROMPT, DraftOptions, Repository, draft_commit, publish, task_name
from ..curation.folder import open_folder
from ..curation.history import NOT_TRIED, History
from ..host.cache import in_use
from ..host.files import ignore_in_git
from ..host.text import count, printable
from ..host.user_files import read_text
from ..models.model import Model
from ..models.prices import HOW_TO_PRICE
from ..sandbox import choose_sandbox
from ..sandbox.runtime import Runtime
from .values import amount, whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commits", metavar="COMMIT|A..B", help="one fix, or a range of which the sound ones are kept")
    add("--repository", type=Path, default=Path(), metavar="DIR", help="default: the current one")
    add("--output", type=Path, default=Path("tasks"), metavar="DIR", help="the folder of tasks; default: tasks")

    add = parser.add_argument_group("what goes into task.toml").add_argument
    add("--command", help="runs the tests; default: pytest on the whole suite")
    add("--setup", action="append", default=[], help="prepares the repository; default: installs a Python project")
    add("--results", metavar="PATTERN", help="the JUnit XML that the command writes, unless it runs pytest or unittest")
    add("--env", action="append", default=[], type=_variable, metavar="NAME=VALUE", help="a variable; repeatable")
    add("--tests", action="append", default=[], metavar="PATTERN", help="further files that are tests; repeatable")
    add("--requirement", action="append", default=[], metavar="PACKAGE", help="a library to install; repeatable")
    add("--python", metavar="SERIES", help="such as 3.12; default: this one, if the project accepts it")
    add("--image", help="a container image to work in")
    add("--timeout", type=amount, metavar="SECONDS", help="for one run of the command; default: 300")

    add = parser.add_argument_group("prompts").add_argument
    add("--prompt-model", metavar="PROVIDER/MODEL", help="writes a bug report for each task that has no prompt")
    add("--budget", type=amount, metavar="USD", help="a cap on all that is ever spent for this folder")
    add("--rpm", type=amount, metavar="N", help="at most so many model calls a minute")

    add = parser.add_argument_group("for one commit").add_argument
    add("--name", help="the task's id; default: fix- and the start of the hash")
    add("--prompt", type=Path, metavar="FILE", help="the problem in words, such as the bug report")

    add = parser.add_argument_group("for a range").add_argument
    add("--limit", type=whole, metavar="N", help="stop at the newest N sound tasks")
    add("--parallel", type=whole, default=os.cpu_count() or 1, metavar="N", help="commits at a time; default: cores")
    add("--sandbox", help="as --agentbench-sandbox; default: auto, or docker with --image")


def run(arguments: argparse.Namespace) -> int:
    if arguments.image and (arguments.requirement or arguments.python):
        raise InputError("--image brings its own Python and libraries. Leave it out, or --requirement and --python.")
    if arguments.prompt and arguments.prompt_model:
        raise InputError("Pass --prompt or --prompt-model, not both.")
    options = DraftOptions(
        command=arguments.command,
        setup=arguments.setup,
        results=arguments.results,
        env=dict(arguments.env),
        tests=arguments.tests,
        requirements=arguments.requirement,
        python=arguments.python,
        image=arguments.image,
        timeout=arguments.timeout,
    )
    repository = Repository(arguments.repository)
    model = ChosenModel(arguments.prompt_model, "--prompt-model").model if arguments.prompt_model else None
    if model and arguments.budget and not model.endpoint.tariff.known:
        raise InputError(f"The price of {model.endpoint.name} is unknown, so --budget cannot hold. {HOW_TO_PRICE}")
    return (_draft_range if ".." in arguments.commits else _draft_one)(arguments, repository, options, model)


def _draft_one(
    arguments: argparse.Namespace, repository: Repository, options: DraftOptions, model: Model | None
) -> int:
    commit = repository.resolve(arguments.commits)
    name = arguments.name or task_name(commit)
    if "/" in name or name.startswith((".", "_")):
        raise InputError(f"{name!r} cannot name a task. Leave out slashes, and a leading dot or underscore.")
    if os.path.lexists(target := arguments.output / name):
        raise InputError(f"{target} exists. Delete it, or pass another --name.")
    prompt = read_text(arguments.prompt) if arguments.prompt else PLACEHOLDER_PROMPT
    publish(draft_commit(repository, commit, options, arguments.output, prompt), target)
    _say(f"Drafted {target}.")
    return _finish(arguments, repository, model, {target: commit}, target)


def _draft_range(
    arguments: argparse.Namespace, repository: Repository, options: DraftOptions, model: Model | None
) -> int:
    if arguments.name or arguments.prompt:
        raise InputError("--name and --prompt are for one commit. For a range, --prompt-model writes the prompts.")
    if not (commits := repository.between(arguments.commits)):
        raise InputError(f"{arguments.commits} holds no commit. Name the older end first.")
    kind = arguments.sandbox or ("docker" if options.image else "auto")
    sandbox = choose_sandbox(kind, [repository.root, arguments.output])
    runtime = Runtime(sandbox, _say, uuid.uuid4().hex)
    with in_use(), closing(runtime), open_folder(arguments.output) as folder:
        ignore_in_git(folder.state)
        _say(f"Trying {count(len(commits), 'commit')}, {arguments.parallel} at a time. {sandbox.warning or ''}".strip())
        tally = History(repository, options, folder, runtime, arguments.parallel).draft(commits, arguments.limit)
    for reason, evidence in tally.evidence.items():
        if reason == NOT_TRIED or not tally.kept:
            _say(f"\nThe first commit that {reason} is {evidence}")
    _say(f"\nKept {count(len(tally.kept), 'task')} in {arguments.output}, and dropped {tally.dropped.total():,}.")
    for reason, number in sorted(tally.dropped.items(), key=lambda item: (-item[1], item[0])):
        _say(f"{number:7,} dropped: the commit {reason}")
    tasks = {arguments.output / task_name(commit): commit for commit in tally.kept}
    return _finish(arguments, repository, model, tasks, arguments.output) if tasks else 1


def _finish(
    arguments: argparse.Namespace, repository: Repository, model: Model | None, tasks: Mapping[Path, str], shown: Path
) -> int:
    """Have the model write the prompts of these tasks, given with their commits. Then say what to do next."""
    missing: Mapping[str, int] = {}
    if model:
        with open_folder(arguments.output) as folder:
            ignore_in_git(folder.state)
            budget = DatasetBudget(arguments.budget, arguments.rpm, [folder.path])
            reporter = BugReporter(model, budget, folder, repository)
            missing = write_prompts(reporter, tasks, arguments.parallel, _say)
        _say(f"{count(len(tasks) - sum(missing.values()), 'task')} now with a prompt{budget.spent_so_far()}.")
        for reason, number in missing.items():
            _say(f"{number:7,} without: {reason}")
    option = shlex.quote(f"--agentbench=tasks:{shown}")
    _say("Next:")
    if not arguments.prompt:
        _say(f"  read each {PROMPT}" if model else f"  write each {PROMPT}, or have --prompt-model write it")
    _say(f"  pytest --agent=oracle {option}  # must pass\n  pytest --agent=null {option}  # must fail")
    return 1 if missing else 0


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    return name, value


def _say(text: str) -> None:
    print(f"{printable(text)}\n", end="", flush=True)  # One write keeps the lines of several threads apart.
