"""The register: every change that Myelin makes to Ansible, Jinja or Mitogen is declared through this package."""

from ansible_myelin._patching.patch import Function, Patch, around, on_instance, replaces
from ansible_myelin._patching.patch_set import Event, Need, PatchSet, Process, listens_to, register
from ansible_myelin._patching.releases import Releases
from ansible_myelin._patching.selection import Selection

__all__ = [
    "Event",
    "Function",
    "Need",
    "Patch",
    "PatchSet",
    "Process",
    "Releases",
    "Selection",
    "around",
    "listens_to",
    "on_instance",
    "register",
    "replaces",
]
