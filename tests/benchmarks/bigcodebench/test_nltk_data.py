import io
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath

import pytest

from pytest_agentbench.benchmarks.bigcodebench import nltk_data


def archive(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr(f"{name}/content", "from the zip")
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def _no_data_of_the_developers(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "mine"))
    if any(map(nltk_data.installed_copy, nltk_data.SETS)):
        pytest.skip("this machine has NLTK data installed for all users")


def test_what_is_installed_is_copied_and_the_rest_is_downloaded(serve, tmp_path, monkeypatch):
    asked = []

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive(PurePosixPath(self.path).stem))

    monkeypatch.setenv("AGENTBENCH_NLTK_URL", serve(Server))
    for name in ("sentiment/vader_lexicon", "corpora/words"):
        (tmp_path / "mine" / name).mkdir(parents=True, mode=0o700)
        (tmp_path / "mine" / name / "content").write_text("from the folder")
    (tmp_path / "mine/corpora/stopwords.zip").write_bytes(archive("stopwords"))

    nltk_data.provide_nltk_data(pytest.fail)
    nltk_data.provide_nltk_data(pytest.fail)

    folder = nltk_data.nltk_folder()
    assert asked == ["/tokenizers/punkt.zip", "/taggers/averaged_perceptron_tagger.zip"]
    assert (folder / "corpora/stopwords/content").read_text() == "from the zip"
    assert (folder / "corpora/words").stat().st_mode & 0o777 == 0o755
    assert (
        zipfile.Path(folder / "sentiment/vader_lexicon.zip", "vader_lexicon/content").read_text() == "from the folder"
    )


def test_what_cannot_be_had_is_reported():
    said = []
    nltk_data.provide_nltk_data(said.append)
    assert nltk_data.missing_sets() == nltk_data.SETS
    assert len(said) == 1
    assert "Point NLTK_DATA at" in said[0]
