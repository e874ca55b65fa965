"""The built-in test is the general one."""

from ..suite import test_task

__all__ = ["test_task"]
