"""A stand-in for a model, with which the tutorial needs no key. It is a script that knows the ten code samples.

python stand_in_model.py 8000 &
export OPENAI_BASE_URL=http://127.0.0.1:8000/v1 OPENAI_API_KEY=none
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pytest_agentbench import load_benchmark

SAMPLES = load_benchmark("bigcodebench-samples")
#: Its mistakes, so that there are failures to read.
SLIPS = {"list(dict.fromkeys(items))": "list(set(items))", "text.lower()": "text"}
#: What it says before the code, if it is asked to explain.
PLAN = """\
Let me work through this before I write any code. First I read the request again, and note the
inputs, the result and the errors that it names. Then I think of the edge cases: an empty input,
a single item, and repeats. The standard library should have all that is needed, so I use no other
package. Last, I check the code against each of the examples in the request. Here it is:

"""
CHARACTERS_PER_TOKEN = 4


def reply_to(text):
    task = next((task for task in SAMPLES.tasks() if task.prompt in text), None)
    if task is None:
        return "I know only the tasks of bigcodebench-samples."
    code = re.sub(r'(?s) +""".*?"""\n+', "", SAMPLES.reference(task))
    for right, wrong in SLIPS.items():
        code = code.replace(right, wrong)
    plan = PLAN if "explain" in text.lower() else ""
    return f"{plan}```python\n{code}```"


class ChatCompletions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = "\n".join(str(message["content"]) for message in request["messages"])
        whole = reply_to(asked)
        reply = whole[: request.get("max_completion_tokens", len(whole)) * CHARACTERS_PER_TOKEN]
        message, ending = {"role": "assistant", "content": reply}, "stop" if reply == whole else "length"
        read, written = len(asked) // CHARACTERS_PER_TOKEN, len(reply) // CHARACTERS_PER_TOKEN
        completion = {
            "object": "chat.completion",
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())

    def log_message(self, *arguments):
        """Keep quiet, since it shares the reader's terminal."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), ChatCompletions).serve_forever()
