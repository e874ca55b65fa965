"""An agent with its own client. Set OPENAI_API_KEY, then run here:

pytest --agent=my_agent --agentbench-arg=model=gpt-5.5 --agentbench=samples --agentbench-budget=2
"""

import json

from openai import OpenAI

SHELL = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a shell command in the working directory.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    },
}


def my_agent(problem, workspace, model="gpt-5.5", steps=30):
    messages = list(problem.messages)
    with OpenAI() as client:
        for _ in range(steps):
            response = client.chat.completions.create(model=model, messages=messages, tools=[SHELL])
            reply = response.choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": run(workspace, call)})
    return None


def run(workspace, call):
    try:
        result = workspace.run(json.loads(call.function.arguments)["command"])
    except (ValueError, KeyError, TypeError):
        return 'The arguments must be {"command": "..."}.'
    return f"exit code {result.exit_code}\n{result.output[-10_000:]}"
