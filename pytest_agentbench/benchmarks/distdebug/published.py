"""These are the scores that the benchmark's authors published."""

from ...core.exhibits import Leaderboard, Standing

# Each row gives the block coverage and its 95% interval, in percent.
_SCORES = [
    ("GPT-6 Astra", 72.6, 65.7, 79.3),
    ("Claude Opus 5.5", 71.8, 65.2, 78.2),
    ("GPT-5.5", 70.0, 63.1, 76.7),
    ("GPT-5.4", 66.6, 59.7, 73.4),
    ("GPT-5.3-Codex", 63.2, 55.9, 70.4),
    ("MiMo v2.5 Pro", 62.0, 54.5, 69.3),
    ("Kimi K2.6", 62.0, 54.8, 69.0),
    ("MiMo v2.5", 61.1, 53.8, 68.2),
    ("GPT-5.2-Codex", 59.5, 51.7, 67.1),
    ("DeepSeek V4 Flash", 59.2, 52.0, 66.2),
    ("HY3", 54.8, 47.4, 62.2),
    ("Gemini 3.5 Flash", 50.8, 43.1, 58.3),
    ("o4-mini", 42.1, 34.9, 49.6),
    ("Codex CLI, GPT-5.2-Codex", 49.9, 42.0, 57.7),
    ("Codex CLI, o4-mini", 35.9, 28.6, 43.5),
    ("OpenCode, GPT-5.2-Codex", 51.4, 43.7, 59.1),
    ("OpenCode, o4-mini", 35.1, 28.0, 42.2),
]

LEADERBOARD = Leaderboard(
    [Standing(name, score / 100, (low / 100, high / 100)) for name, score, low, high in _SCORES],
    credit="Published by Jiang et al. (DistDebug-Bench, NeurIPS 2026), as of commit 12885a3 of "
    "OrderLab/distdebug-bench: three valid attempts at each of 120 incidents, in Mini-SWE-Agent unless another "
    "harness is named. A run with another prompt, limits or scorer is only roughly comparable.",
)
