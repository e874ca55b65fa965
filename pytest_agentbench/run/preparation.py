"""Getting one process ready for its attempts. Every usage mistake that can be found is found here, before any cost."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..agents import interception
from ..agents.base import Agent, Traits
from ..agents.builtin import BuiltInAgent
from ..agents.choice import Choice
from ..agents.inputs import AgentInputs
from ..agents.lookup import find_callable
from ..agents.programs import command_agent, preset_agent
from ..agents.python import PythonAgent
from ..agents.source import with_local_imports
from ..benchmarks.abilities import ChecksTasks, Converses, HasImages, ability
from ..benchmarks.listing import ChosenBenchmark
from ..core.errors import InputError
from ..gate.order import seed_for
from ..host.cache import in_use
from ..host.interruption import Interruption
from ..host.secrets import redact
from ..models.prices import HOW_TO_PRICE
from ..results.agent_record import with_findings
from ..results.manifest import Manifest, Shard
from ..sandbox import choose_sandbox, hidden_paths
from ..sandbox.docker import Docker
from ..sandbox.pool import Pool
from ..sandbox.runtime import Runtime
from ..sandbox.spec import Sandbox
from . import description
from .coordination import Coordination
from .folders import DEFAULT_PARENT
from .options import RunOptions
from .plan import PlannedAttempt, outline
from .reference_agents import Null, Oracle
from .replay import Replay
from .revision import revision_of

# An attempt is graded once, and its reference up to twice. On an overloaded machine each may wait as long as its limit
# for its turn, and then take ten times that.
_GRADING_TIMEOUTS = 33


@dataclass(frozen=True)
class Harness:
    """What the attempts of one process share."""

    options: RunOptions
    coordinator: Coordination
    runtime: Runtime
    traits: Traits
    inputs: AgentInputs
    interruption: Interruption
    #: The exceptions by which the user ends the session from inside an agent, as by quitting the debugger.
    session_exits: tuple[type[BaseException], ...]


def resolve_agent(choice: Choice, benchmarks: Sequence[ChosenBenchmark], root: Path) -> Agent:
    """Make any agent but a fixture, which only pytest can find."""
    spec = choice.spec
    if choice.kind == "built-in":
        return BuiltInAgent(spec, choice.settings)
    if choice.kind == "command":
        return command_agent(choice, root)
    if choice.kind == "preset":
        return preset_agent(choice, root)
    if choice.kind == "python":
        interception.install()  # The agent's module may fork a pool as it is imported.
        function, modules = find_callable(spec, root=root, cwd=choice.base)
        return PythonAgent(function, choice, [path for module in modules for path in with_local_imports(module, root)])
    if spec.startswith("replay:"):
        return Replay(choice.base / Path(spec.removeprefix("replay:")).expanduser(), benchmarks)
    return Oracle(benchmarks) if spec == "oracle" else Null()


def check_tasks(attempts: Collection[PlannedAttempt]) -> list[str]:
    """Have each benchmark check its selected tasks, and return what they have to say of them."""
    notes = []
    for chosen in dict.fromkeys(planned.chosen for planned in attempts):
        if checker := ability(chosen.benchmark, ChecksTasks):
            tasks = {planned.task.id: planned.task for planned in attempts if planned.chosen is chosen}
            notes += checker.check_tasks(list(tasks.values()))
    return notes


def check_price(traits: Traits, attempts: Collection[PlannedAttempt], options: RunOptions) -> None:
    capped = options.capped or any(traits.limit_under(planned.rules) for planned in attempts)
    if capped and traits.tariff and not traits.tariff.known:
        raise InputError(
            f"The price of {traits.tariff.model} is unknown, so no cap on its cost can hold. {HOW_TO_PRICE}"
        )


def open_runtime(
    benchmarks: Sequence[ChosenBenchmark], options: RunOptions, coordinator: Coordination, pool: Pool
) -> Runtime:
    """Choose a sandbox that hides the project, the results and the data, and keep the cache from being pruned."""
    private = [options.root, options.root / DEFAULT_PARENT]
    results = options.results.parent if options.results and options.subfolder else options.results
    private += filter(None, [results, *(chosen.path for chosen in benchmarks)])
    hidden = hidden_paths(private)
    with_images = [chosen.name for chosen in benchmarks if ability(chosen.benchmark, HasImages)]
    sandbox: Sandbox = Docker(hidden, options.image)
    if with_images and (problem := sandbox.problem()):
        raise InputError(f"The tasks of {with_images[0]} run in images of their own, which need Docker. {problem}")
    if len(with_images) < len(benchmarks):
        sandbox = choose_sandbox(options.sandbox, private, options.image)
    runtime = Runtime(sandbox, coordinator.say, coordinator.invocation(), options.grade_timeout, hidden, pool)
    runtime.shared("cache", in_use)
    return runtime


def describe_run(
    harness: Harness, attempts: Collection[PlannedAttempt], tests: Mapping[str, str], shard: Shard | None
) -> Manifest:
    """Describe the run, and have the coordinator check that it may start. ``tests`` are by benchmark."""
    options, coordinator, sandbox = harness.options, harness.coordinator, harness.runtime.sandbox
    assert options.choice
    recorded = coordinator.recorded_inputs()
    inputs = harness.inputs.at_start(recorded)
    agent = with_findings(description.agent_record(options, harness.traits.source), {"inputs": inputs})
    if coordinator.has_started():  # Another worker was first. This one only has to show that it agrees.
        one_each = {planned.chosen: planned for planned in attempts}.values()
        return description.make_manifest(one_each, tests, agent, sandbox.description, options)
    manifest = description.make_manifest(attempts, tests, agent, sandbox.description, options)
    manifest.shard = shard
    manifest.revision = revision_of(list(harness.traits.modules), options.choice.base)
    if options.stop_early:
        # A file that is first read during an attempt is known only from the baseline. A recorded one may be a log.
        known = {name: fingerprint for name, fingerprint in inputs.items() if name not in recorded}
        manifest.seed = seed_for(manifest, known | harness.inputs.fingerprints(coordinator.baseline_inputs()))
    for name, caveat in harness.traits.caveats.items():
        manifest.benchmarks[name].caveats.append(caveat)
    coordinator.check(manifest)
    return manifest


def start_run(harness: Harness, manifest: Manifest, attempts: Mapping[str, PlannedAttempt], notes: list[str]) -> None:
    """Have the coordinator open the run. ``attempts`` are by test id."""
    coordinator, sandbox = harness.coordinator, harness.runtime.sandbox
    header = [description.header(manifest, sandbox.name, harness.options.label), *notes]
    header += harness.traits.notes(max(planned.rules.attempts for planned in attempts.values()))
    images, sandboxed = set(), set()
    for planned in attempts.values():
        if source := ability(planned.chosen.benchmark, HasImages):
            images.add(source.image(planned.task))
        else:
            sandboxed.add(planned.chosen.name)
    header += harness.runtime.engine.prepare(images) if images else []
    header += sandbox.prepare(coordinator.say) if sandboxed else []
    if coordinator.has_started():
        coordinator.join(manifest)
        return
    if sandbox.warning:
        header.append(sandbox.warning)
        for name in sandboxed:
            manifest.benchmarks[name].caveats.append(sandbox.warning)
    slots = {test: planned.slot for test, planned in attempts.items()}
    coordinator.start(manifest, slots, outline(attempts.values()), redact(header))


def longest_attempt(attempts: Collection[PlannedAttempt], manifest: Manifest, options: RunOptions) -> float:
    """Return the seconds after which an attempt must be stuck, since it has outlasted every limit of ours."""
    tries = 1 + max(planned.rules.retries for planned in attempts)
    conversing = filter(None, {ability(planned.chosen.benchmark, Converses) for planned in attempts})
    conversation = max((each.longest_conversation(options.grade_timeout) for each in conversing), default=0)
    grading: float = max(plan.grading.get("timeout", 0) for plan in manifest.benchmarks.values())
    agent = max(planned.agent_seconds(options) for planned in attempts)
    # A task with limits of its own may give its reference solution as long as the agent.
    grading = max(grading, *((planned.own_limits.agent or 0) + planned.own_limits.grading for planned in attempts))
    return min(tries * (agent + conversation + 60) + _GRADING_TIMEOUTS * grading, 1e7)
