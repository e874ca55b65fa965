"""The OpenAI Agents SDK. Run `pip install openai-agents`, set OPENAI_API_KEY, then here:

pytest --agent=openai_agents_agent --agentbench=samples --agentbench-budget=2
"""

from agents import Agent, RunConfig, Runner, function_tool


async def agent(problem, workspace, model="gpt-5.5"):
    @function_tool
    def bash(command: str) -> str:
        """Run a shell command in the working directory."""
        return workspace.run(command).output

    engineer = Agent(name="engineer", model=model, tools=[bash])
    result = await Runner.run(engineer, problem.prompt, max_turns=30, run_config=RunConfig(tracing_disabled=True))
    return result.final_output
