"""The local sandbox gives trusted code a scratch folder and a clean environment, but no isolation."""

import os
import tempfile
from pathlib import Path

from ..host.files import remove_tree
from .copies import copy_project, new_folder
from .host_process import HostProcess
from .host_venvs import HostSandbox
from .mounts import TRUSTING_GIT
from .spec import GuestProcess, HostFolder, Layout, Spec, base_environment


class Local(HostSandbox):
    name = description = "local"
    warning: str | None = (
        "The local sandbox has no isolation: code from tasks and agents can reach your files and the network."
    )

    def problem(self) -> str | None:
        return None if hasattr(os, "fork") else "The local sandbox needs Linux or macOS. On Windows, use WSL."

    def launch(self, spec: Spec, script: str) -> GuestProcess:
        venv = str(self.provide(spec.recipe, lambda line: None).folder)
        root = new_folder(Path(tempfile.gettempdir()), "agentbench-", spec.label)
        workspace, home, tmp = scratch = [str(root / name) for name in ("workspace", "home", "tmp")]
        for folder in scratch:
            os.mkdir(folder)
        env = {}
        if spec.project:
            try:
                copy_project(spec.project, Path(workspace))
            except BaseException:
                remove_tree(root)
                raise
            env = TRUSTING_GIT  # Root's copy keeps the snapshot's owner.
        data = {variable: str(folder) for variable, folder in spec.data.items()}
        env = {**base_environment(venv, home), "TMPDIR": tmp, **env, **data, **spec.env}
        layout = Layout(
            venv, scratch, on_disk=scratch, remove=str(root), host_folder=HostFolder(workspace, os.geteuid())
        )
        return HostProcess([f"{venv}/bin/python", "-c", script], env, layout, cwd=workspace)
