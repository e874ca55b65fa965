"""LangChain's agent, which is a LangGraph graph. Run `pip install langchain langchain-openai`, set a key, then here:

pytest --agent=langgraph_agent --agentbench=samples --agentbench-budget=2
"""

from langchain.agents import create_agent


def agent(problem, workspace, model="openai:gpt-5.5"):
    def bash(command: str) -> str:
        """Run a shell command in the working directory."""
        return workspace.run(command).output

    graph = create_agent(model, tools=[bash])
    return graph.invoke({"messages": problem.messages})["messages"][-1].text
