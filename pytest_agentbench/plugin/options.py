"""The command-line options and their ini keys."""

import os
import re
import shlex
from collections.abc import Sequence

import pytest

_ALIASED = pytest.StashKey[bool]()

#: The options that take one value, each with its placeholder and help.
_SINGLE = {
    "attempts": ("N", "Graded attempts per task. Default: 1."),
    "retries": ("N", "Further tries of an attempt whose answer is invalid or flagged for leakage. Default: 0."),
    "limit": ("N", "Run a fixed pseudo-random sample of N tasks per benchmark."),
    "results": ("DIR", "Store the run here, or resume the one here. Default: new, under agentbench-results/."),
    "budget": ("USD", "The most that the whole run may spend on models, over all workers and resumes."),
    "attempt_budget": ("USD", "The most that the agent may spend on one attempt."),
    "rpm": ("N", "The most requests to models per minute, over all workers."),
    "progress": ("SECONDS", "How often a log gets a line of progress; 0 for never, and no live line. Default: 30."),
    "timeout": ("SECONDS", "The agent's time for one attempt. Default: the task's own, or 3600."),
    "grade_timeout": ("SECONDS", "The time for grading one attempt. Default: the benchmark's own."),
    "baseline": ("FILE", "Gate against this summary.json, or the run in this folder."),
    "save_baseline": ("FILE", "Save this run as a baseline, or add it to the same agent's. Misses do not fail it."),
    "margin": ("POINTS", "The drop in score that the gate must rule out to say ok. Default: 5."),
    "max_unpaired": ("SHARE", "The share of tasks that may lack a score or a pair. Default: 0.1."),
    "min_score": ("POINTS", "A score, out of 100, below which a benchmark has regressed."),
    "max_cost_growth": ("SHARE", "How much dearer an attempt may get: 0.25 allows a quarter more."),
    "shard": ("I/N", "Run part I of N, with that share of the budget. Join the parts with `agentbench merge`."),
    "judge": ("MODEL", "The model that judges a conversation: PROVIDER/MODEL, or a YAML file."),
    "user": ("MODEL", "The model that plays the user in a conversation. Default: the judge."),
    "rounds": ("N", "The most messages of the agent's in a conversation. Default: the benchmark's own."),
    "sandbox": ("NAME", "auto (default), bwrap, docker, or local, which has no isolation."),
    "network": ("on|off", "Whether tasks with their own image get the network that they ask for. Default: none does."),
    "image": ("NAME", "The docker sandbox's image. Default: AGENTBENCH_IMAGE, or python:3.10-slim plus git and more."),
}
#: The options that take none.
_SWITCHES = {
    "official": "Follow each benchmark's leaderboard protocol: its attempts, retries, limits and prompt.",
    "strict": "Fail an inconclusive gate too.",
    "stop_early": "Take the tasks in a random order, and start no further attempt once the gate's verdict is known.",
    "judge_explores": "Let the judge read the repository before its verdict.",
}
#: The options that repeat, each with its flag too.
_REPEATED = {
    "benchmarks": ("--agentbench", "NAME[:PATH]", "A benchmark to run, with the path of its data if not cached."),
    "arg": ("--agentbench-arg", "KEY=VALUE", "A setting or keyword argument for the agent."),
    "pass_env": ("--agentbench-pass-env", "NAME", "A variable of this machine's that a Harbor task may ask for."),
    "preload": (
        "--agentbench-preload",
        "MODULE",
        "A library to import once for all workers, such as your agent's SDK.",
    ),
}


def flag(name: str) -> str:
    return _REPEATED[name][0] if name in _REPEATED else f"--agentbench-{name.replace('_', '-')}"


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentbench", "testing coding agents")
    group.addoption(
        flag("agent"),
        action="append",
        metavar="SPEC",
        help="Run benchmarks on this agent: a fixture, an entry point, module[:name], file.py[:name], "
        "openai/MODEL, anthropic/MODEL, bedrock/MODEL, cmd:COMMAND, codex/MODEL, opencode/MODEL, claude-code/MODEL, "
        "file.yaml, replay:PATH, oracle or null. Also --agent, unless your conftest defines that. "
        "Repeat it to compare several agents on the same tasks.",
    )
    for name, (_, metavar, text) in _REPEATED.items():
        group.addoption(
            flag(name), dest=f"agentbench_{name}", action="append", metavar=metavar, help=f"{text} Repeatable."
        )
        parser.addini(f"agentbench_{name}", f"{text} One per line.", type="linelist")
    for name, (metavar, text) in _SINGLE.items():
        group.addoption(flag(name), metavar=metavar, help=text)
        parser.addini(f"agentbench_{name}", text)
    for name, text in _SWITCHES.items():
        group.addoption(flag(name), action="store_true", help=text)
        parser.addini(f"agentbench_{name}", text, type="bool", default=False)


def add_agent_alias(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    """Claim ``--agent`` only if it is used and nobody else's, since a conftest that loads later may define it."""
    if _any_of(args, ["--agent"]):
        _, unknown = parser.parse_known_and_unknown_args(["--agent=x"])
        if unknown:
            config.stash[_ALIASED] = True
            parser.getgroup("agentbench").addoption(
                "--agent",
                dest="agentbench_agent",
                action="append",
                metavar="SPEC",
                help=f"The same as {flag('agent')}.",
            )


def names_an_agent(args: list[str]) -> bool:
    return _any_of(args, ["--agent", flag("agent")])


def refuse_misspellings(parser: pytest.Parser, args: list[str]) -> None:
    known = [flag(name) for name in ("agent", *_REPEATED, *_SINGLE, *_SWITCHES)]
    for name in sorted({str(arg).partition("=")[0] for arg in args} - set(known)):
        if name.startswith("--agentb") and parser.parse_known_and_unknown_args([f"{name}=x"])[1]:
            from ..core.errors import suggest

            raise pytest.UsageError(f"There is no option {name}.{suggest(name, known)}")


def wanted(config: pytest.Config) -> bool:
    """Say whether this command is about benchmarks. Settings in a configuration file alone never make it so."""
    if config.getoption("help"):
        return False
    return config.getoption("agentbench_agent") is not None or (
        bool(config.getoption("agentbench_benchmarks")) and typed(config, flag("benchmarks"))
    )


def typed(config: pytest.Config, *flags: str) -> bool:
    """Say whether one of these flags is on the command line itself, rather than in ``addopts``."""
    return _any_of(config.invocation_params.args, flags)


def typed_keyword(config: pytest.Config) -> bool:
    """Say whether the command line has ``-k``, as ``-k word``, ``-kword`` or ``-xk word``."""
    args = map(str, config.invocation_params.args)
    return bool(config.getoption("keyword")) and any(re.match(r"@|-[xvqsl]*k", arg) for arg in args)


def repeatable(config: pytest.Config) -> list[str]:
    """List the options that make another command try the same agent in the same way."""
    about_this_run = {"results", "limit", "shard", "baseline", "save_baseline", "margin", "max_unpaired", "strict"}
    about_this_run |= {"min_score", "max_cost_growth", "stop_early"}
    if re.fullmatch(r"[0.]+", config.getoption("agentbench_budget") or ""):  # It would let nothing run.
        about_this_run.add("budget")
    words = [f"{'--agent' if _ALIASED in config.stash else flag('agent')}={spec}" for spec in typed_agents(config)]
    for name in (each for each in (*_REPEATED, *_SINGLE, *_SWITCHES) if each not in about_this_run):
        given = config.getoption(f"agentbench_{name}") or []
        values = given if isinstance(given, list) else [given]
        words += [flag(name) if value is True else f"{flag(name)}={value}" for value in values]
    return words


def typed_agents(config: pytest.Config) -> list[str]:
    """List the agents that the command line itself names. pytest has put those from ``addopts`` before them."""
    flags = [flag("agent"), "--agent"] if _ALIASED in config.stash else [flag("agent")]
    if not typed(config, *flags):
        return []
    added = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
    named: list[str] = config.getoption("agentbench_agent") or []
    return named[sum(arg.partition("=")[0] in flags for arg in added) :]


def _any_of(args: Sequence[object], flags: Sequence[str]) -> bool:
    # An @file of arguments may hold anything.
    return any(arg.partition("=")[0] in flags or arg.startswith("@") for arg in map(str, args))
