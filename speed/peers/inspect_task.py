"""Trivial tasks for Inspect AI."""

import asyncio

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver


def reply(*request: object) -> ModelOutput:
    output = ModelOutput.from_content("mockllm", "Some output.")
    output.usage = ModelUsage()  # Or it would download a tokenizer, to count.
    return output


@solver
def waiting(seconds: float) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        await asyncio.sleep(seconds)
        return await generate(state)

    return solve


@task
def trivial(size: int, wait: float) -> Task:
    samples = [Sample(input=f"Say something about {number}.", target="output") for number in range(size)]
    model = get_model("mockllm/model", custom_outputs=reply)
    return Task(dataset=samples, solver=waiting(wait) if wait else generate(), scorer=includes(), model=model)
