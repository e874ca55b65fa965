import json
import textwrap

from ...engine import IMAGE

#: A verifier that passes if /tmp/done exists, and else fails.
CHECK = "[ -f /tmp/done ]; echo $((1 - $?)) > /logs/verifier/reward.txt"
SOLVE = "touch /tmp/done"
OFFLINE = f'[environment]\ndocker_image = "{IMAGE}"\nnetwork_mode = "no-network"\n'
#: An agent that runs its prompt in the container, and notes each call. It leaves "# later" to a thread.
OBEDIENT = """
import threading

def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write(f"{problem.kind} {problem.prompt.splitlines()[0]}\\n")
    if problem.prompt.startswith("# later"):
        return threading.Thread(target=workspace.run, args=[problem.prompt], daemon=True).start()
    result = workspace.run(problem.prompt)
    if result.exit_code:
        raise RuntimeError(result.output)
"""


def write_task(folder, instruction=SOLVE, settings=OFFLINE, verifier=CHECK, solution=None, files=()):
    """Write a task. Its scripts are for ``sh``, and are not executable."""
    scripts = {"tests/test.sh": verifier, "solution/solve.sh": solution}
    texts = {name: script and f"#!/bin/sh\n{textwrap.dedent(script)}\n" for name, script in scripts.items()}
    for name, text in {"task.toml": settings, "instruction.md": instruction, **texts, **dict(files)}.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def attempts_in(results):
    stored = (json.loads(path.read_text()) for path in results.glob("harbor/*/run-01/attempt.json"))
    return {attempt["task"]: attempt for attempt in stored}
