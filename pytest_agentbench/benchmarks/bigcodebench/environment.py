"""The Python environment in which solutions run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...core.finding import Finding
from ...host.cache import Progress
from ...sandbox import choose_sandbox
from ...sandbox.local import Local
from ...sandbox.spec import Sandbox, Spec
from ...sandbox.venvs import Recipe, Venv
from . import nltk_data

# Exactly what the official grader has loaded. Any more would let a solution use a submodule that it
# did not import, and so pass here but not there.
_PRELOAD = ["numpy", "pandas", "matplotlib.pyplot"]
_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # Else the order of a set of strings, and with it some verdicts, would differ between workers.
    "PYTHONHASHSEED": "0",
}
# On some processors the pinned NumPy computes wrong results without these.
_INHERITED = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]


@dataclass(frozen=True)
class Environment:
    spec: Spec
    missing_nltk_data: Sequence[str]
    progress: Progress

    def build_in(self, sandbox: Sandbox) -> Venv:
        venv = sandbox.provide(self.spec.recipe, self.progress)
        if self.spec.recipe.packages and (lacks := [name for name in venv.lacks if name != "git"]):
            self.progress(f"Tasks that need {', '.join(lacks)} will be excluded until the sandbox has that.")
        return venv


def official_recipe() -> Recipe:
    lines = Path(__file__).with_name("libraries.txt").read_text(encoding="utf-8").splitlines()
    packages = [line for line in lines if not line.startswith("#")]
    return Recipe(packages, python="3.10", warm_up=_PRELOAD, architecture="amd64")  # Some have no wheel for Arm.


def provide_environment(recipe: Recipe, progress: Progress) -> Environment:
    """The recipe without packages is the samples', which need nothing but Python."""
    data, missing = {}, []
    if recipe.packages:
        nltk_data.provide_nltk_data(progress)
        data, missing = {"NLTK_DATA": nltk_data.nltk_folder()}, nltk_data.missing_sets()
    env = {**_VARIABLES, **{name: os.environ[name] for name in _INHERITED if name in os.environ}}
    return Environment(Spec(recipe, data, env), missing, progress)


def diagnose(recipe: Recipe) -> list[Finding]:
    try:
        sandbox = choose_sandbox("auto")
    except InputError:
        sandbox = Local()
    findings = sandbox.diagnose(recipe)
    absent = [name for name in nltk_data.missing_sets() if not nltk_data.installed_copy(name)]
    if recipe.packages and absent:
        findings.append(Finding(True, f"NLTK data: downloaded on first use ({', '.join(absent)})"))
    return findings
