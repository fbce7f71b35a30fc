"""The plugins that have been read, and what each may share. A job that uses any other has a process of its own."""

import enum
import functools
import os
import sys

from ansible_myelin._ansible.compat import features


class Safety(enum.IntEnum):
    """From what can share most to what can share least."""

    THREAD_SAFE = enum.auto()
    # Leaves nothing behind, but uses something that a process has only one of.
    NEEDS_PROCESS = enum.auto()
    # The user says that it leaves nothing behind.
    TRUSTED = enum.auto()
    UNVETTED = enum.auto()


def _files(kind: str, names: str) -> frozenset[str]:
    return frozenset(f"{kind}/{name}" for name in names.split())


# These do nothing that can be seen from outside the job, so a job that has used only these can start again.
WITHOUT_EFFECTS = (
    _files("action", "assert debug fail include_vars set_fact set_stats validate_argument_spec")
    | _files("lookup", "config csvfile dict env file fileglob first_found indexed_items ini inventory_hostnames items")
    | _files("lookup", "list nested random_choice sequence subelements template together unvault varnames vars")
)

_THREAD_SAFE = (
    WITHOUT_EFFECTS
    | _files("action", "assemble async_status command copy dnf fetch gather_facts normal package raw reboot script")
    | _files("action", "service shell template unarchive uri wait_for_connection yum mitogen_fetch mitogen_get_stack")
    | _files("lookup", "lines password pipe")
    | _files("filter", "core encryption mathstuff urls urlsplit")
    | _files("test", "core files mathstuff uri")
    | _files("connection", "local ssh mitogen_local mitogen_ssh mitogen_doas mitogen_su mitogen_sudo")
    | _files("connection", "mitogen_buildah mitogen_docker mitogen_incus mitogen_jail mitogen_kubectl mitogen_lxc")
    | _files("connection", "mitogen_lxd mitogen_machinectl mitogen_podman mitogen_setns")
    | _files("become", "runas su sudo")
    | _files("shell", "cmd powershell sh")
    | _files("vars", "host_group_vars")
    | _files("cache", "jsonfile memory")
)
# A prompt is answered to a process, an inventory edit cannot be applied under other jobs, and `url` installs its
# credentials in urllib's one opener. winrm, psrp and paramiko_ssh are in neither list: they keep sessions.
_NEEDING_A_PROCESS = _files("action", "add_host group_by pause") | _files("lookup", "url")

# Ansible's and Mitogen's own, by folder and file.
BUILT_IN = dict.fromkeys(_THREAD_SAFE, Safety.THREAD_SAFE) | dict.fromkeys(_NEEDING_A_PROCESS, Safety.NEEDS_PROCESS)
# Without data tags, it gives the vault value that it is applied to another password, for good.
CHANGING_VARIABLES = frozenset(() if features.HAS_DATA_TAGS else ["ansible.builtin.unvault"])
# Plugin types whose code never runs in a job, or is only text.
OUTSIDE_JOBS = frozenset({"callback", "doc_fragments", "inventory", "strategy"})

_IP_FILTERS = (
    "cidr_merge hwaddr ip4_hex ipaddr ipcut ipmath ipsubnet ipv4 ipv6 ipv6form ipwrap macaddr network_in_network "
    "network_in_usable next_nth_usable nthhost previous_nth_usable reduce_on_network slaac usable_range"
)
# Read, as of the `ansible` package 15.0, and found to keep nothing that changes a later call's result.
SHIPPED = {
    **{f"ansible.utils.{name}": Safety.THREAD_SAFE for name in _IP_FILTERS.split()},
    "community.general.json_query": Safety.THREAD_SAFE,
    "ansible.posix.synchronize": Safety.TRUSTED,
    # The callback of `myelin compare`, which only reads.
    "myelin_recorder": Safety.THREAD_SAFE,
}


_real_path = functools.cache(os.path.realpath)


def is_mitogens(path: str) -> bool:
    if not (home := getattr(sys.modules.get("ansible_mitogen"), "__file__", None)):
        return False
    file = _real_path(path if os.path.islink(path) else os.path.dirname(path))
    return f"{file}{os.sep}".startswith(os.path.dirname(_real_path(home)) + os.sep)
