import shutil

import pytest

from ..support import COUNTING_AGENT, INCIDENTS, SAMPLES, counts, record

MEDIAN = f"{SAMPLES}::test_solution[median]"


@pytest.mark.parametrize("workers", ["-n0", "-n2", "-pno:xdist"])
def test_an_empty_folder_runs_the_samples_and_says_so(project, workers):
    result = project.pytest("--agent=oracle", "-Werror", workers)
    assert result.ret == 0
    result.assert_outcomes(passed=17)
    result.stdout.fnmatch_lines(
        [
            "*this run takes the samples*",
            f"{SAMPLES}: pass@1 100.0% (95% interval 72.2% to 100.0%) over 10 tasks",
            "*These are the bundled samples*",
            "results: agentbench-results/*",
        ]
    )
    (folder,) = (project.path / "agentbench-results").iterdir()
    assert project.figures(results=folder)["counts"] == counts(passed=10)
    assert project.figures(INCIDENTS, folder)["counts"] == counts(passed=5)


def test_collecting_needs_no_agent_and_stores_nothing(project):
    ids = project.collected("--agentbench=samples", "--agentbench-attempts=2", "-k", "median")
    assert ids == [f"{SAMPLES}::test_solution[median-run{number}]" for number in (1, 2)]
    assert not (project.path / "agentbench-results").exists()


def test_libraries_are_keywords(project):
    assert project.collected("--agent=null", "-k", "statistics") == [MEDIAN]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_node_id_selects_only_itself(project, workers):
    project.write("test_plain.py", "def test_it(): assert False")
    project.run("--agent=oracle", workers, MEDIAN).assert_outcomes(passed=1)
    assert list(project.figures()["tasks"]) == ["median"]


def test_node_ids_mix_with_paths_and_stand_for_all_their_attempts(project):
    project.write("test_plain.py", "def test_it(): ...")
    ids = project.collected("--agent=null", "--agentbench-attempts=2", MEDIAN, "test_plain.py")
    assert ids == ["test_plain.py::test_it", MEDIAN.replace("]", "-run1]"), MEDIAN.replace("]", "-run2]")]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_an_unknown_node_id_is_a_usage_error(project, workers):
    result = project.run("--agent=oracle", workers, MEDIAN.replace("median", "medain"))
    project.refused(result, "*Not found*Did you mean*median*")
    assert not (project.path / "out").exists()


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_last_failed_covers_attempts_and_ordinary_tests(project, workers):
    project.write("my_agent.py", COUNTING_AGENT)
    project.write("test_plain.py", "def test_good(): ...\ndef test_bad(): assert False")
    project.pytest("--agent=my_agent", workers, "-k", "median or flatten or plain").assert_outcomes(passed=2, failed=2)
    ids = project.collected("--agent=my_agent", "--lf")
    assert ids == ["test_plain.py::test_bad", f"{SAMPLES}::test_solution[flatten]"]


def test_last_failed_stays_within_the_same_sample(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.run("--agent=my_agent").assert_outcomes(passed=1, failed=9)
    options = ["--agent=my_agent", f"--agentbench={SAMPLES}", "--agentbench-limit=9"]
    sample = project.collected(*options)
    assert MEDIAN in sample
    sample.remove(MEDIAN)
    assert project.collected(*options, "--lf") == sample


def test_last_failed_with_another_number_of_attempts_is_refused(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.pytest("--agent=null", "-k", "median").assert_outcomes(failed=1)
    result = project.pytest("--agent=my_agent", "--lf", "--agentbench-attempts=2")
    project.refused(result, "*another number of attempts*would run every task*")


def test_the_limit_is_a_fixed_sample_of_whole_tasks_among_those_selected(project):
    rows = [record(f"Own/{number}", libs=["odd" if number % 2 else "even"]) for number in range(40)]
    five = project.collected(project.dataset(*rows), "--agentbench-limit=5")
    assert five != [f"bigcodebench::test_solution[Own/{number}]" for number in range(5)]
    option = project.dataset(*reversed(rows))
    assert project.collected(option, "--agentbench-limit=5") == five[::-1]
    assert set(five) < set(project.collected(option, "--agentbench-limit=6"))
    assert len(project.collected(option, "--agentbench-limit=5", "--agentbench-attempts=3", "-k", "odd")) == 15


def test_a_keyword_selects_among_staged_data_and_else_among_the_samples(project, empty_cache):
    assert project.collected("--agent=null", "-k", "median") == [MEDIAN]
    project.dataset(record())
    assert project.agentbench("fetch", "bigcodebench:tasks.jsonl").ret == 0
    assert project.collected("--agent=null", "-k", "math") == ["bigcodebench::test_solution[Own/1]"]
    assert len(project.collected("--agent=null")) == 17
    project.write("pytest.ini", "[pytest]\naddopts = -k 'math or median'")
    assert project.collected("--agent=null") == [MEDIAN]


def test_a_typed_file_leaves_out_the_benchmarks_that_only_the_ini_file_names(project):
    project.write("test_plain.py", "def test_it(): ...")
    project.write("pytest.ini", f"[pytest]\nagentbench_benchmarks = {SAMPLES}\ntestpaths = test_plain.py")
    assert project.collected("--agent=null", "test_plain.py") == ["test_plain.py::test_it"]
    assert MEDIAN in project.collected("--agent=null")
    assert MEDIAN in project.collected("--agent=null", "test_plain.py", f"--agentbench={SAMPLES}")


def test_ini_paths_start_at_the_ini_file(project, monkeypatch):
    project.dataset(record())
    project.write(
        "pytest.ini", "[pytest]\nagentbench_benchmarks = bigcodebench:tasks.jsonl\npython_functions = check_*"
    )
    monkeypatch.chdir(project.pytester.mkdir("below"))
    project.pytest("--agent=oracle", "../bigcodebench::test_solution[Own/1]").assert_outcomes(passed=1)


def test_the_root_conftest_applies_to_built_in_tests(project):
    project.write(
        "conftest.py",
        """
        import pytest

        def pytest_collection_modifyitems(items):
            items.reverse()

        @pytest.fixture
        def library_venv(library_venv):
            library_venv.write("hint.txt", "def task_func(x): return sum(x, [])")
            return library_venv
        """,
    )
    project.write("my_agent.py", "def agent(problem, workspace): return workspace.read('hint.txt')")
    result = project.run("--agent=my_agent", "-v", "-k", "flatten or median")
    result.stdout.fnmatch_lines(["*median*FAILED*", "*flatten*PASSED*"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--agentbench=bigcodebnech", "*no benchmark 'bigcodebnech'. Did you mean 'bigcodebench'?*"),
        ("--agentbench=bigcodebench:missing.jsonl", "*missing.jsonl does not exist*"),
        ("--agentbench=samples:here", "*take no path*"),
        ("--agentbench-attempts=0", "*--agentbench-attempts must be a whole number above 0*"),
        ("--agentbench-timeout=nan", "*--agentbench-timeout must be a number above 0*"),
        ("--agentbench-arg=colour", "*takes KEY=VALUE*"),
        ("--agentbench-arg=colour=red", "*unexpected keyword argument 'colour'*"),
        ("--agentbench-sandbox=bwarp", "*Did you mean 'bwrap'?*"),
        ("--agentbench-results=my_agent.py", "*Cannot store the run*"),
    ],
)
def test_usage_mistakes(project, option, message):
    project.write("my_agent.py", COUNTING_AGENT)
    project.refused(project.pytest("--agent=my_agent", option), message)


def test_giving_every_worker_every_attempt_is_refused(project):
    project.write("my_agent.py", COUNTING_AGENT)
    project.refused(project.run("--agent=my_agent", "-n2", "--dist=each"), "*every worker would pay*")


def test_a_benchmark_without_an_agent_is_a_mistake(project):
    project.refused(project.pytest("--agentbench=samples"), "*No agent is named*")


def test_auto_never_falls_back_to_the_local_sandbox(project, monkeypatch):
    project.write("my_agent.py", COUNTING_AGENT)
    (project.path / "rm").symlink_to(shutil.which("rm"))
    monkeypatch.setenv("PATH", str(project.path))
    project.refused(
        project.pytest("--agent=my_agent", "--agentbench-sandbox=auto", "-n2"), "*bubblewrap is not installed*"
    )
    result = project.run("--agent=oracle", "--agentbench-sandbox=local")
    result.assert_outcomes(passed=10)
    result.stdout.fnmatch_lines(["*local sandbox has no isolation*"] * 2)


def test_an_empty_selection_fails(project):
    result = project.run("--agent=oracle", "-k", "nothing_is_called_this")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["No attempt was graded*"])


def test_a_mistyped_option_suggests_the_nearest(project):
    project.refused(project.run("--agent=oracle", "--agentbench-budjet=5"), "*Did you mean '--agentbench-budget'?*")
