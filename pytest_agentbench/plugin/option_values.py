"""Reading and checking the values of the options and their ini keys."""

import math
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import pytest

from ..agents.choice import ChosenModel, choose
from ..benchmarks.catalogue import named_by
from ..benchmarks.listing import BenchmarkOptions, ChosenBenchmark
from ..core.errors import InputError
from ..gate.settings import NUMBERS, GateSettings
from ..host import secrets
from ..host.run_folder import holds_run
from ..results.command import Command, with_options, without_option, without_secrets
from ..run.folders import agent_folders
from ..run.options import RunOptions
from .options import flag, typed_agents

N = TypeVar("N", int, float)

_DRY_MODES = ["collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"]
# This is a week. Timers overflow long before infinity.
_LONGEST_TIMEOUT = 604_800

_STOPS_AT_A_FAILURE = re.compile(r"-x|--exitfirst|--(sw|stepwise)(-skip|-reset)?")


def read_options(config: pytest.Config) -> list[RunOptions]:
    """Return the options of each agent's run. A dry run without an agent has one set too."""
    agents = typed_agents(config)
    dry = any(config.getoption(mode, False) for mode in _DRY_MODES)
    if config.getoption("agentbench_agent") and not agents:
        raise InputError(
            "The agent is named in addopts or PYTEST_ADDOPTS, where every pytest command would spend money. "
            "Name it on the command line instead."
        )
    if not (agents and all(agents)) and not dry:
        raise InputError(f"No agent is named. Pass --agent=SPEC, or {flag('agent')}=SPEC if --agent is your own.")
    if config.getoption("dist", None) == "each":
        raise InputError("With --dist=each, every worker would pay for the same attempts. Use --agentbench-attempts.")
    shard, benchmark_options = _shard(config), _benchmark_options(config)
    benchmarks = _benchmarks(config, benchmark_options)
    budget, rpm = _number(config, "budget", float, zero=True), _number(config, "rpm", float)
    shares = shard[1] if shard else 1
    arguments, progress = _arguments(config), _number(config, "progress", float, zero=True)
    shared = RunOptions(
        root=config.rootpath,
        command=_command(config, several=len(agents) > 1),
        agent=None,
        arguments=arguments,
        choice=None,
        place=0,
        subfolder=None,
        benchmarks=benchmarks,
        implied=frozenset(each.name for each in benchmarks) - {spec.partition(":")[0] for spec in _specs(config)},
        attempts=_number(config, "attempts", int),
        retries=_number(config, "retries", int, zero=True),
        benchmark_options=benchmark_options,
        baseline=_path(config, "baseline"),
        save_baseline=_path(config, "save_baseline"),
        gate=_gate(config),
        stop_early=_stop_early(config),
        shard=shard,
        limit=_number(config, "limit", int),
        results=_path(config, "results"),
        budget=None if budget is None else round(budget / shares, 10),
        attempt_budget=_number(config, "attempt_budget", float),
        rpm=None if rpm is None else rpm / shares,
        progress=30 if progress is None else progress,
        timeout=_timeout(config, None),
        grade_timeout=_number(config, "grade_timeout", float),
        sandbox=_value(config, "sandbox") or "auto",
        image=_value(config, "image") or None,
        dry=dry,
    )
    if len(agents) < 2:
        return [_with_agent(config, shared, agents[0]) if any(agents) else shared]
    _check_several(shared)
    each = [_with_agent(config, shared, agent) for agent in agents]
    return [
        replace(each[place], place=place, subfolder=name, results=shared.results / name if shared.results else None)
        for place, name in enumerate(agent_folders(secrets.redact(agents)))
    ]


def _command(config: pytest.Config, several: bool) -> Command:
    """Record the command, without what would stop it again at a failure that is already stored."""
    program = ["python", "-m", "pytest"] if Path(sys.argv[0]).name == "__main__.py" else ["pytest"]
    given = without_option(list(map(str, config.invocation_params.args)), flag("results"))
    words = [word for word in without_option(given, "--maxfail") if not _STOPS_AT_A_FAILURE.fullmatch(word)]
    if config.getoption("maxfail"):  # It may also come from addopts, or from -xq.
        words = with_options(words, "--maxfail=0")
    return Command(words=program + without_secrets(words), directory=str(config.invocation_params.dir), several=several)


def _with_agent(config: pytest.Config, options: RunOptions, agent: str) -> RunOptions:
    choice = choose(agent, options.arguments, config.invocation_params.dir)
    return replace(options, agent=agent, choice=choice, timeout=_timeout(config, choice.settings.timeout_seconds))


def _timeout(config: pytest.Config, agents_own: float | None) -> float | None:
    seconds = _number(config, "timeout", float) or agents_own
    return min(seconds, _LONGEST_TIMEOUT) if seconds else None


def _check_several(options: RunOptions) -> None:
    """Refuse what makes sense for one agent only."""
    if options.judged_as_a_whole:
        name = "baseline" if options.baseline else "save_baseline"
        raise InputError(
            f"Several agents are compared with the first of them, and take no {flag(name)}. "
            f"Name one agent, or leave the option out. If the ini file sets it, pass -o agentbench_{name}=."
        )
    if options.results and holds_run(options.results):
        raise InputError(
            f"{options.results} holds one agent's run, but each of several gets a folder of its own under it. "
            f"Choose another {flag('results')}."
        )


def _stop_early(config: pytest.Config) -> bool:
    """Say whether the run may stop early. The ini key is meant for the runs that have a baseline."""
    gated = bool(_value(config, "baseline"))
    if config.getoption("agentbench_stop_early") and not gated:
        raise InputError(
            f"{flag('stop_early')} stops when the gate's verdict is known. Pass {flag('baseline')}=FILE too."
        )
    return _switch(config, "stop_early") and gated


def _value(config: pytest.Config, name: str) -> str:
    key = f"agentbench_{name}"
    try:
        return str(config.getoption(key) or config.getini(key))
    except TypeError as error:  # pytest's native TOML table holds a number.
        raise InputError(f"{error}. Put the value in quotes.") from None


def _switch(config: pytest.Config, name: str) -> bool:
    key = f"agentbench_{name}"
    try:
        return bool(config.getoption(key) or config.getini(key))
    except (ValueError, TypeError):
        raise InputError(f"The ini key {key} must be true or false.") from None


def _base(config: pytest.Config, name: str) -> Path:
    """Return where a relative path starts: at the folder of the command, or of the ini file."""
    if config.getoption(f"agentbench_{name}"):
        return config.invocation_params.dir
    return config.inipath.parent if config.inipath else config.rootpath


def _path(config: pytest.Config, name: str) -> Path | None:
    text = _value(config, name)
    return _base(config, name) / Path(text).expanduser() if text else None


def _source(config: pytest.Config, name: str) -> str:
    return flag(name) if config.getoption(f"agentbench_{name}") else f"The ini key agentbench_{name}"


def _benchmark_options(config: pytest.Config) -> BenchmarkOptions:
    models = {
        role: ChosenModel(str(_path(config, role)) if text.lower().endswith((".yaml", ".yml")) else text, flag(role))
        for role in ("judge", "user")
        if (text := _value(config, role))
    }
    rounds = _number(config, "rounds", int)
    official, explores = _switch(config, "official"), _switch(config, "judge_explores")
    return BenchmarkOptions(official, models, rounds, explores, _network(config), _passed_variables(config))


def _passed_variables(config: pytest.Config) -> tuple[str, ...]:
    names = sorted({*config.getini("agentbench_pass_env"), *(config.getoption("agentbench_pass_env") or [])})
    if not all(map(str.isidentifier, names)):  # The message does not repeat it, since it may hold the value.
        raise InputError(f"{flag('pass_env')} takes the name of one variable, without its value. Repeat it for more.")
    for name in names:
        secrets.register_everywhere(os.environ.get(name, ""), name)
    return tuple(names)


def _network(config: pytest.Config) -> bool | None:
    text = _value(config, "network").strip().lower()
    if text not in ("", "on", "off"):
        raise InputError(f"{_source(config, 'network')} takes on or off, not {text!r}.")
    return text == "on" if text else None


def _gate(config: pytest.Config) -> GateSettings:
    whole = next((name for name in ("baseline", "save_baseline") if _value(config, name)), None)
    if whole and config.getoption("lf", False):
        raise InputError(
            f"--lf picks the tasks that failed, which is no fair sample for {flag(whole)}. Leave one of the two out."
        )
    if whole and _value(config, "shard"):
        raise InputError(f"A shard is no fair sample for {flag(whole)}. Gate after `agentbench merge`.")
    idle = [name for name in ("min_score", "max_cost_growth") if config.getoption(f"agentbench_{name}")]
    if idle and not _value(config, "baseline"):
        raise InputError(f"{flag(idle[0])} is a setting of the gate. Pass {flag('baseline')}=FILE too.")
    texts = {name: _value(config, name) for name in NUMBERS}
    return GateSettings.parse(texts, strict=_switch(config, "strict"), source=partial(_source, config))


def _shard(config: pytest.Config) -> tuple[int, int] | None:
    if not (text := _value(config, "shard")):
        return None
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"{_source(config, 'shard')} takes I/N, with I from 1 to N, as in 2/4. Not {text!r}.")
    return int(match[1]), int(match[2])


def _number(config: pytest.Config, name: str, kind: Callable[[str], N], *, zero: bool = False) -> N | None:
    text = _value(config, name)
    if not text:
        return None
    try:
        number = kind(text)
        if (number > 0 or (zero and number == 0)) and math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    wanted = f"{'whole ' if kind is int else ''}number {'of 0 or more' if zero else 'above 0'}"
    raise InputError(f"{_source(config, name)} must be a {wanted}, not {text!r}.")


def _arguments(config: pytest.Config) -> dict[str, str]:
    arguments = {}
    for setting in [*config.getini("agentbench_arg"), *(config.getoption("agentbench_arg") or [])]:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip().isidentifier():
            raise InputError(f"{flag('arg')} takes KEY=VALUE, where KEY is a parameter's name, not {setting!r}.")
        arguments[key.strip()] = value
    secrets.register_among(arguments)
    return dict(sorted(arguments.items()))


def _specs(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(config.getoption("agentbench_benchmarks") or config.getini("agentbench_benchmarks")))


def _benchmarks(config: pytest.Config, options: BenchmarkOptions) -> list[ChosenBenchmark]:
    chosen: dict[str, ChosenBenchmark] = {}
    for spec in _specs(config):
        for benchmark in named_by(spec, _base(config, "benchmarks"), options):
            if benchmark.name in chosen and not benchmark.listing.is_samples:
                raise InputError(f"{benchmark.name} is named twice, with different data. Keep one, or make two runs.")
            chosen[benchmark.name] = benchmark
    return list(chosen.values())
