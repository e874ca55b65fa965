"""pydantic-ai. Run `pip install 'pydantic-ai-slim[anthropic]'`, set ANTHROPIC_API_KEY, then here:

pytest --agent=pydantic_ai_agent --agentbench=samples --agentbench-budget=2
"""

from pydantic_ai import Agent


def agent(problem, workspace, model="anthropic:claude-opus-5-5"):
    def bash(command: str) -> str:
        """Run a shell command in the working directory."""
        return workspace.run(command).output

    return Agent(model, tools=[bash]).run_sync(problem.prompt).output
