"""Turns helmfiles into documents. One with templates or environments goes through `helmfile build` first."""

from fleettree.importers.helmfile.files import FLATTEN, is_helmfile, is_template
from fleettree.importers.helmfile.profiles import add_helmfiles

__all__ = ["FLATTEN", "add_helmfiles", "is_helmfile", "is_template"]
