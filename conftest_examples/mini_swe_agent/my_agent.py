"""mini-swe-agent, with its own prompts, loop and model client. Run `pip install mini-swe-agent`, set a key, then here:

    pytest --agent=my_agent --agentbench-arg=model=openai/gpt-5.5 --agentbench=samples --agentbench-budget=2

One small subclass sends its commands to the workspace.
"""

import os
import platform

# Read on import. Without the first, LiteLLM downloads a price list.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

# It hands in no text, so the answer has to be a file.
INSTRUCTIONS = {"code": "\n\nWrite the whole solution to solution.py."}


class SandboxEnvironment(LocalEnvironment):
    def __init__(self, workspace, **config):
        super().__init__(**config)
        self.workspace = workspace

    def execute(self, action, cwd="", *, timeout=None):
        timeout = timeout or self.config.timeout
        result = self.workspace.run(action["command"], timeout=timeout, cwd=cwd or ".", env=self.config.env)
        trouble = f"The command timed out after {timeout} s." if result.timed_out else ""
        output = {"output": result.output, "returncode": result.exit_code, "exception_info": trouble}
        self._check_finished(output)
        return output

    def get_template_vars(self, **kwargs):
        """Without the host's environment, which holds the keys."""
        return {**platform.uname()._asdict(), **kwargs}


def my_agent(problem, workspace, model="openai/gpt-5.5"):
    config = get_config_from_spec("mini.yaml")
    caching = "default_end" if "claude" in model else None
    client = LitellmModel(**config["model"], model_name=model, set_cache_control=caching, cost_tracking="ignore_errors")
    agent = DefaultAgent(client, SandboxEnvironment(workspace, **config["environment"], timeout=60), **config["agent"])
    agent.run(problem.prompt + INSTRUCTIONS.get(problem.kind, ""))
