"""This module builds Python environments as images, for the docker sandbox."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InfrastructureError
from ...core.hashing import digest
from ...host.cache import Progress
from ..mounts import HOME, USER_ID, VENV, WORKSPACE, data_folder
from ..spec import base_environment
from ..venvs import Recipe, Venv
from .base_images import NAME_ANOTHER, BaseImage, provide_base
from .layers import DerivedImage, Layer, derive

if TYPE_CHECKING:
    from docker import APIClient

DEFAULT_IMAGE = "python:3.10-slim"

_PACKAGES = ["bash", "git", "nodejs", "patch", "procps", "ripgrep", "unzip", "zip"]
# These provide the libraries that tkinter and some of BigCodeBench's wheels load, and the table of file types.
_PACKAGES += ["libexpat1", "libgomp1", "media-types", "tk"]
_TOOLS = Layer(
    "tools",
    {"add_programs": [_PACKAGES]},
    announcement=f"Adding git and other programs to {DEFAULT_IMAGE}. This happens once.",
)


@dataclass(frozen=True)
class ImageVenv(Venv):
    image: DerivedImage
    base: BaseImage


class ImageVenvs:
    def __init__(self, name: str | None) -> None:
        """Use the named image as it is. Without a name, use the default image and add git and other programs to it."""
        self.name = name or DEFAULT_IMAGE
        self._extend = name is None
        self._lock = threading.Lock()
        self._bases: dict[str | None, BaseImage] = {}
        self._venvs: dict[str, ImageVenv] = {}

    def provide(self, api: "APIClient", recipe: Recipe, progress: Progress) -> ImageVenv:
        key = digest(vars(recipe))
        with self._lock:
            if key not in self._venvs:
                self._venvs[key] = self._build(api, recipe, progress)
            return self._venvs[key]

    def with_data(self, api: "APIClient", venv: ImageVenv, data: Mapping[str, Path]) -> str:
        """Return the id of an image that holds the environment and these data folders."""
        if not data:
            return venv.image.id
        layer = Layer("data", folders={data_folder(variable): folder for variable, folder in data.items()})
        return self._derive(api, venv.image.id, venv.base, layer, lambda line: None).id

    def _build(self, api: "APIClient", recipe: Recipe, progress: Progress) -> ImageVenv:
        if recipe.architecture not in self._bases:
            self._bases[recipe.architecture] = self._provide_base(api, recipe.architecture, progress)
        base = self._bases[recipe.architecture]
        warm = base_environment(VENV, f"{VENV}/home")
        steps: dict[str, list[object]] = {
            "add_user": [USER_ID, HOME, WORKSPACE],
            "add_venv": [VENV, recipe.python, list(recipe.packages), list(recipe.warm_up), {**base.env, **warm}],
        }
        announcement = recipe.announcement(f"in the image {self.name}") if recipe.packages else None
        image = self._derive(api, base.id, base, Layer("venv", steps, announcement=announcement), progress)
        return ImageVenv(f"the image {image.name}", image.lacks, image, base)

    def _provide_base(self, api: "APIClient", architecture: str | None, progress: Progress) -> BaseImage:
        base = provide_base(api, self.name, architecture, progress)
        if not self._extend:
            return base
        try:
            return replace(base, id=derive(api, base.id, base.platform, _TOOLS, progress).id)
        except InfrastructureError as error:
            # Going on without them would lower the score of any agent that uses git.
            cause, _, details = str(error).partition("\n")
            raise InfrastructureError(
                f"Cannot add git and other programs to the image {self.name}: {cause.rstrip('.')}. Check the network, "
                f"or pass --agentbench-image={self.name} to use it without them.\n{details}".strip()
            ) from None

    def _derive(self, api: "APIClient", parent: str, base: BaseImage, layer: Layer, progress: Progress) -> DerivedImage:
        try:
            return derive(api, parent, base.platform, layer, progress)
        except InfrastructureError as error:
            cause, _, details = str(error).partition("\n")
            remedy = "Check the network (UV_DEFAULT_INDEX names a mirror)" if layer.announcement else "Mend it"
            raise InfrastructureError(
                f"Cannot make an environment in the image {self.name}: {cause.rstrip('.')}. "
                f"{remedy}, or {NAME_ANOTHER}.\n{details}".strip()
            ) from None
