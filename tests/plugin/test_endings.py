"""A run always ends, and what an interruption cut short is left to a resumed run."""

import os
import signal
import time

import pytest

from ..support import counts, wait_until

#: Ways in which an agent's code turns Ctrl-C into something else.
CAUGHT = {
    "an apology": "except BaseException:\n        return 'Sorry.'",
    "another exception": "except KeyboardInterrupt:\n        raise SystemExit(1) from None",
    "another wait": "except BaseException:\n        time.sleep(600)",
}


def interrupt(project, number, *options):
    with project.start("--agent=my_agent", *options) as process:
        try:
            wait_until(project.calls, "the agent is at work")
            time.sleep(0.2)  # Python itself misses a signal that comes in the instant before a wait begins.
            os.killpg(process.pid, number)
            return process.wait(60)
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("handler", "number", "workers"),
    [
        ("an apology", signal.SIGINT, "-n0"),
        ("an apology", signal.SIGINT, "-n1"),
        ("another exception", signal.SIGINT, "-n0"),
        ("another wait", signal.SIGTERM, "-n0"),
        ("an apology", signal.SIGTERM, "-n1"),
    ],
)
def test_an_interrupted_attempt_is_unrun_whatever_the_agent_makes_of_it(project, handler, number, workers):
    project.reverse()
    work = "print(1, file=open('calls', 'a'), flush=True); time.sleep(600)"
    project.write("my_agent.py", f"import time\ndef agent(p, w):\n    try:\n        {work}\n    {CAUGHT[handler]}")
    assert interrupt(project, number, workers) == 2
    assert (project.figures("reverse")["counts"], len(project.calls())) == (counts(unrun=2), 1)


def test_an_interrupted_grading_is_no_wrong_answer(project):
    project.reverse(
        """
        import time
        def grade(self, task, solution, workspace):
            try:
                if not os.path.exists("calls"):
                    print(1, file=open("calls", "a"), flush=True)
                    time.sleep(600)
            except BaseException:
                return 0
            return 1
        Reverse.grade = grade
        """
    )
    project.write("my_agent.py", "def agent(p, w): return 'right'")
    assert interrupt(project, signal.SIGINT) == 2
    assert project.figures("reverse")["counts"] == counts(unrun=2)
    project.run("--agent=my_agent").assert_outcomes(passed=2)


def test_a_signal_that_lands_in_a_finalizer_still_ends_the_run(project):
    project.reverse()
    project.write(
        "my_agent.py",
        """
        import time
        class Connection:
            def __del__(self):
                print(1, file=open("calls", "a"), flush=True)
                time.sleep(600)
        def agent(problem, workspace):
            Connection()
            time.sleep(600)
        """,
    )
    assert interrupt(project, signal.SIGTERM) == 2


@pytest.mark.parametrize(
    "leftover",
    [
        "threading.Thread(target=time.sleep, args=[600]).start()",
        "concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 600)",
        "multiprocessing.Process(target=time.sleep, args=[600]).start()",
    ],
    ids=["thread", "pool", "process"],
)
def test_what_the_agent_leaves_running_does_not_keep_pytest_alive(project, leftover):
    project.reverse("import atexit\natexit.register(lambda: open('cleaned', 'w').close())")
    project.write(
        "my_agent.py", f"import concurrent.futures, multiprocessing, threading, time\ndef agent(p, w): {leftover}"
    )
    result = project.pytester.run(*project.command("--agent=my_agent", *project.defaults), timeout=60)
    result.assert_outcomes(failed=2)
    assert result.ret == 1
    assert (project.path / "cleaned").exists()


def test_the_backstops_timer_does_not_outlive_an_interruption(project):
    """If a signal comes just as pytest-timeout is setting its timer, nothing cancels that."""
    project.reverse(
        """
        import signal
        @pytest.hookimpl(wrapper=True)
        def pytest_timeout_set_timer():
            yield
            signal.raise_signal(signal.SIGTERM)
        """
    )
    assert project.pytester.run(*project.command("--agent=oracle", *project.defaults), timeout=60).ret == 2


def test_half_a_surrogate_pair_crosses_to_the_controller(project):
    project.reverse()
    project.write(
        "my_agent.py",
        """
        import logging, warnings
        def agent(problem, workspace):
            logging.error("cut \\ud83d")
            warnings.warn("cut \\ud83d")
            return problem.prompt[::-1] if problem.prompt == "drawer" else "\\ud83d"
        """,
    )
    project.write(
        "test_own.py",
        """
        import pytest
        @pytest.mark.agentbench("reverse")
        def test_own(bench_task, bench_agent, bench_workspace, record_property):
            answer = bench_agent.solve(bench_task, bench_workspace)
            record_property("answer", answer.text)
            assert answer.text == "reward", answer.text
        """,
    )
    result = project.run("--agent=my_agent", "-n1", "--junitxml=junit.xml", "--html=report.html")
    result.assert_outcomes(passed=1, failed=1)
    assert result.ret == 1
