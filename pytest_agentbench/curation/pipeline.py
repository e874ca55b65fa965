"""The steps, each from issues to a folder of issues."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..core.errors import InfrastructureError, InputError, Unrun
from ..host.files import write_json
from ..host.text import count, printable
from ..models.model import Model
from ..sandbox.docker.images import engine_problem
from . import classify, collect, filters, repositories
from .budget import DatasetBudget
from .commits import CommitFinder
from .conditions import add_conditions
from .convert import as_task
from .dockerfiles import DockerfileWriter, lacks_dockerfile
from .folder import DROPPED, Folder, json_lines, open_folder
from .github import GitHub, GitHubRefusal
from .issue import GitHubIssue
from .outputs import replace_output
from .questions import Questioner
from .step import Dropped, Step, Work


@dataclass(frozen=True)
class Sources:
    #: A named repository must exist, while a listed one may have gone since the list was made.
    named: Sequence[str] = ()
    listed: Sequence[str] = ()
    search: str | None = None
    max_repos: int = 10
    any_license: bool = False


@dataclass
class Pipeline:
    budget: DatasetBudget
    model: Model | None = None
    parallel: int = 1
    #: Where the issues come from. A step's files replace those that it made from the same source.
    source: str = ""
    steps: list[Step] = field(default_factory=list)

    @property
    def unfinished(self) -> int:
        return sum(len(step.unfinished) for step in self.steps)

    def collect(
        self, sources: Sources, selection: collect.Selection, output: Path, *, quality: bool, comments: bool
    ) -> list[GitHubIssue]:
        with closing(GitHub()) as github, open_folder(output) as folder:
            step = self._begin("collect", folder)
            repos = [*sources.named, *sources.listed]
            if sources.search:
                repos += repositories.search(
                    sources.search, sources.max_repos, sources.any_license, github, folder, step
                )
            # All repositories are read before the first call of a model, so that a wrong name costs nothing.
            found: dict[str, list[GitHubIssue]] = {}
            seen = set()
            for repo in repos:
                if (key := repo.lower()) in seen:
                    step.leave_out(repo, Dropped("a repository that is named again", "It is collected once."))
                    continue
                seen.add(key)
                try:
                    if folder.memo.closed:
                        raise Unrun(folder.memo.closed)
                    found[key] = collect.collect(repo, selection, github, folder.memo, step)
                    step.note(None)
                except (InfrastructureError, Unrun) as failure:
                    if not (isinstance(failure, GitHubRefusal) and failure.gone):
                        step.note(failure)
                        step.leave_out(repo, failure)
                    elif repo in sources.named:
                        raise InputError(str(failure)) from None
                    else:
                        step.leave_out(repo, Dropped("a repository that GitHub does not show", str(failure)))
            questioner = self._questioner(folder) if self.model else None

            def screen(issue: GitHubIssue) -> GitHubIssue:
                if questioner and quality:
                    filters.check_quality(issue, questioner)
                return filters.filter_comments(issue, questioner) if questioner and comments else issue

            for key, issues in found.items():
                folder.publish(step.run(issues, screen, self.parallel), key)
            step.report(output / DROPPED)
            return step.kept

    def commits(self, issues: Sequence[GitHubIssue], output: Path) -> list[GitHubIssue]:
        with closing(GitHub()) as github:
            return self._run("commits", issues, output, lambda folder: CommitFinder(github, folder.memo), 1)

    def conditions(self, issues: Sequence[GitHubIssue], output: Path) -> list[GitHubIssue]:
        return self._run(
            "conditions", issues, output, lambda folder: partial(add_conditions, questioner=self._questioner(folder))
        )

    def classify(self, issues: Sequence[GitHubIssue], output: Path) -> list[GitHubIssue]:
        kept = self._run(
            "classify", issues, output, lambda folder: partial(classify.classify, questioner=self._questioner(folder))
        )
        write_json(output / "classification_summary.json", classify.summary(kept))
        return kept

    def dockerfiles(
        self, issues: Sequence[GitHubIssue], output: Path, *, max_attempts: int, timeout: float
    ) -> list[GitHubIssue]:
        if any(map(lacks_dockerfile, issues)) and (problem := engine_problem()):
            raise InputError(f"Dockerfiles cannot be built. {problem}")
        with closing(GitHub()) as github:

            def writer(folder: Folder) -> Work:
                return DockerfileWriter(self._questioner(folder), github, folder.memo, max_attempts, timeout)

            return self._run("dockerfiles", issues, output, writer)

    def convert(self, issues: Sequence[GitHubIssue], output: Path, language: str | None = None) -> list[GitHubIssue]:
        """Write the dataset. If some issues are unfinished it gets another name, so that it is not taken for whole."""
        self.steps.append(step := Step("convert"))
        tasks = step.run(issues, partial(as_task, language=language))
        step.report(output.with_suffix(f".{DROPPED}"))
        incomplete = output.with_suffix(f".partial{output.suffix}")
        if tasks:
            path = incomplete if self.unfinished else output
            replace_output(path, json_lines([task.fields for task in tasks]))
            print(printable(f"Wrote {count(len(tasks), 'task')}. Run them with --agentbench=codeassistbench:{path}"))
            if path == output:
                replace_output(incomplete, None)
        return tasks

    def _run(
        self, name: str, issues: Sequence[GitHubIssue], output: Path, work: Callable[[Folder], Work], parallel: int = 0
    ) -> list[GitHubIssue]:
        with open_folder(output) as folder:
            step = self._begin(name, folder)
            folder.publish(step.run(issues, work(folder), parallel or self.parallel), self.source)
            step.report(output / DROPPED)
            return step.kept

    def _begin(self, name: str, folder: Folder) -> Step:
        self.steps.append(Step(name, folder.memo, self.budget.spent_so_far))
        return self.steps[-1]

    def _questioner(self, folder: Folder) -> Questioner:
        assert self.model
        return Questioner(self.model, self.budget, folder)
