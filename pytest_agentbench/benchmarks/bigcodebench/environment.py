"""This module describes and provides the Python environment in which solutions run."""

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

# These are exactly the modules that the official grader has loaded. Any more would let a solution use a
# submodule that it did not import, and so pass here but not there.
_PRELOAD = ["numpy", "pandas", "matplotlib.pyplot"]
_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # Without a fixed seed, the order of a set of strings, and so some verdicts, would differ between workers.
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
    # Some of the pinned packages have no wheel for Arm.
    return Recipe(packages, python="3.10", warm_up=_PRELOAD, architecture="amd64")


def provide_environment(recipe: Recipe, progress: Progress) -> Environment:
    """Return the environment for a recipe, and fetch the NLTK data that it needs.

    A recipe without packages is that of the samples, which need no such data.
    """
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
