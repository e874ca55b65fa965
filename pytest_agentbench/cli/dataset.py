"""Build a CodeAssistBench dataset from closed GitHub issues."""

import argparse
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ..agents.choice import ChosenModel
from ..core.errors import InputError
from ..curation.budget import DatasetBudget
from ..curation.collect import Selection
from ..curation.issue import GitHubIssue, issue_files, moment, read_issues
from ..curation.pipeline import Pipeline, Sources
from ..curation.repositories import parse_name, read_csv
from ..sandbox.docker.images import engine_problem
from .values import amount, whole

_STEPS = {
    "collect": "fetch closed issues and their comments; with --model, filter them too",
    "commits": "add the commit from before each issue was opened",
    "conditions": "have a model write what an answer must satisfy",
    "classify": "have a model say whether an answer can be checked by reading, or in a container",
    "dockerfiles": "have a model write the Dockerfiles, and build them",
    "convert": "write the dataset's file",
    "build": "all the steps, each into a folder of its own",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, dest="step", metavar="STEP")
    for name, summary in _STEPS.items():
        step = steps.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        step.set_defaults(model=None, budget=None, rpm=None, parallel=1, input_dir=None, output_dir=None, output=None)
        add = step.add_argument
        if name in ("collect", "build"):
            _add_collecting(step)
        else:
            add("--input-dir", type=_path, required=True, metavar="DIR", help="a folder of JSON files of issues")
        if name != "convert":
            add("--output-dir", type=_path, required=True, metavar="DIR", help="a folder that holds work is resumed")
        if name not in ("commits", "convert"):
            add("--model", required=name != "collect", help="PROVIDER/MODEL, or a YAML file as for the built-in agent")
            add("--budget", type=amount, metavar="USD", help="a cap on all that is ever spent for this folder")
            add("--rpm", type=amount, metavar="N", help="at most so many model calls a minute")
            add("--parallel", type=whole, metavar="N", help="issues at a time (default: 1)")
        if name in ("dockerfiles", "build"):
            add("--max-attempts", type=whole, default=10, metavar="N", help="Dockerfiles for an issue (default: 10)")
            add("--docker-timeout", type=amount, default=600, metavar="S", help="for one build (default: 600)")
        if name == "build":
            add("--no-docker", action="store_true", help="drop the issues that need a container")
            add("--output", type=_path, metavar="FILE", help="the dataset (default: DIR/dataset.jsonl)")
        if name == "convert":
            add("--output", type=_path, required=True, metavar="FILE", help="the dataset")
            add("--language", help="for issues whose record, file and folder name none")


def _add_collecting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", action="append", default=[], metavar="OWNER/NAME", help="a repository; repeatable")
    add("--csv", type=_path, metavar="FILE", help="a table of repositories, with a column 'url' or 'name'")
    add("--search", metavar="QUERY", help="a search for repositories, such as 'language:python stars:>10'")
    add("--max-repos", type=whole, default=10, metavar="N", help="of the search, by stars (default: 10)")
    add("--any-license", action="store_true", help="let the search take repositories under any licence, or none")
    add("--label", action="append", default=[], help="only issues with any of these labels; repeatable")
    add("--since", type=_date, metavar="DATE", help="only issues opened on or after this day, as YYYY-MM-DD")
    add("--max-issues", type=whole, metavar="N", help="the newest of each repository, before the model's filters")
    add("--no-links", action="store_true", help="also drop issues that hold any link")
    add("--no-quality-filter", action="store_true", help="do not have the model screen the issues")
    add("--no-comment-filter", action="store_true", help="do not have the model remove comments")


def run(arguments: argparse.Namespace) -> int:
    name, output = arguments.step, arguments.output_dir
    _check_paths(arguments)
    folders = [output / step for step in _STEPS] if name == "build" else [output] if output else []
    pipeline = Pipeline(
        DatasetBudget(arguments.budget, arguments.rpm, folders),
        None if arguments.model is None else ChosenModel(arguments.model, "--model").model,
        arguments.parallel,
        os.path.relpath(arguments.input_dir, output) if arguments.input_dir and output else name,
    )
    steps: dict[str, Callable[[list[GitHubIssue], Path], list[GitHubIssue]]] = {
        "commits": pipeline.commits,
        "conditions": pipeline.conditions,
        "classify": pipeline.classify,
        "dockerfiles": lambda issues, folder: pipeline.dockerfiles(
            issues, folder, max_attempts=arguments.max_attempts, timeout=arguments.docker_timeout
        ),
    }
    if name == "collect":
        kept = _collect(pipeline, arguments, output)
    elif name == "convert":
        kept = pipeline.convert(read_issues(arguments.input_dir), arguments.output, arguments.language)
    elif name == "build":
        if arguments.no_docker:
            del steps["dockerfiles"]
        elif problem := engine_problem():
            raise InputError(f"{problem}\nOr add --no-docker, to drop the issues that need a container.")
        kept = _collect(pipeline, arguments, output / "collect")
        for step, work in steps.items():
            kept = work(kept, output / step)
        kept = pipeline.convert(kept, arguments.output or output / "dataset.jsonl")
    else:
        kept = steps[name](read_issues(arguments.input_dir), output)

    if pipeline.unfinished:
        print("Some work is unfinished. Remove the cause, and repeat the command: it does only what is missing.")
    elif not kept:
        print("No issue is left, so there is nothing to write.")
    return int(bool(pipeline.unfinished) or not kept)


def _collect(pipeline: Pipeline, arguments: argparse.Namespace, output: Path) -> list[GitHubIssue]:
    if not (arguments.repo or arguments.csv or arguments.search):
        raise InputError("Name the repositories, with --repo=OWNER/NAME, --csv=FILE or --search=QUERY.")
    named = [parse_name(text, "--repo") for text in arguments.repo]
    listed = read_csv(arguments.csv) if arguments.csv else []
    return pipeline.collect(
        Sources(named, listed, arguments.search, arguments.max_repos, arguments.any_license),
        Selection(arguments.label, arguments.since, arguments.max_issues, links=not arguments.no_links),
        output,
        quality=not arguments.no_quality_filter,
        comments=not arguments.no_comment_filter,
    )


def _check_paths(arguments: argparse.Namespace) -> None:
    source, folder, file = arguments.input_dir, arguments.output_dir, arguments.output
    if folder and folder.is_file():
        raise InputError(f"{folder} is a file. --output-dir must name a folder.")
    if source and folder and folder.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{folder} would be read as part of the input. Choose an --output-dir outside {source}.")
    if file and (file.is_dir() or not file.name):
        raise InputError(f"--output must name a file, such as {file / 'dataset.jsonl'}.")
    if file and source and file.resolve() in map(Path.resolve, issue_files(source)):
        raise InputError(f"{file} is one of the input files. Choose another --output.")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _date(text: str) -> datetime:
    try:
        return moment(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a date such as 2025-06-01, not {text!r}") from None
