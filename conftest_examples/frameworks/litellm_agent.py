"""A tool loop on LiteLLM's async client. Run `pip install litellm`, set a key, then here:

pytest --agent=litellm_agent --agentbench=samples --agentbench-budget=2
"""

import json
import os

# Without these, LiteLLM downloads a price list and a list of headers.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")

import litellm

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": PARAMETERS}}


async def agent(problem, workspace, model="anthropic/claude-opus-5-5"):
    messages = list(problem.messages)
    for _ in range(30):
        reply = (await litellm.acompletion(model=model, messages=messages, tools=[BASH])).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            output = workspace.run(json.loads(call.function.arguments)["command"]).output
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    return None
