"""A cost never comes from a price list that is out of date."""

import pytest

from ..scripted import ScriptedServer


@pytest.mark.parametrize("release", ["0.1.13", "99.0"])
def test_an_old_list_gives_no_price(project, monkeypatch, release):
    """0.1.13 is the last release for Python 3.10."""
    pytest.importorskip("genai_prices")
    project.write(f"site/genai_prices-{release}.dist-info/METADATA", f"Name: genai-prices\nVersion: {release}\n")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"))
    with ScriptedServer(lambda request: "x = 1") as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        project.run("--agent=openai/gpt-5.6-sol", "--agentbench-limit=1")
    usage = project.summary()["usage"]
    assert usage["calls"] == 1
    assert (usage["cost"] is None) == (release == "0.1.13")
