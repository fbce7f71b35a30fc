"""Each project writes its inventory and settings into a folder, and says how it is run. None is told of Myelin."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from benches.real.downloads import Downloads


@dataclass(frozen=True)
class Command:
    """`words[0]` is a script in the projects' environment."""

    words: list[str]
    environment: dict = field(default_factory=dict)


def _inventory(folder: Path, hosts: int, groups: str) -> Path:
    nodes = (
        f"node{n} ansible_host=127.0.0.1 ansible_port={2200 + n} network_interface=lo_{n}\n"
        for n in range(1, hosts + 1)
    )
    path = folder / "inventory"
    path.write_text(f"{''.join(nodes)}\n{groups}\n[all:vars]\nansible_python_interpreter=/usr/bin/python3\n")
    return path


def kolla(downloads: Downloads, folder: Path, hosts: int) -> Command:
    """Kolla-Ansible 22.0.0 writes the configuration of nine services"""
    share = downloads.environment / "share" / "kolla-ansible"
    controllers = max(min(hosts, 3), hosts // 2)
    control, others = f"node[1:{controllers}]", range(controllers + 1, hosts + 1)
    members = {
        "control": [control],
        "network": [control],
        "compute": [f"node{n}" for n in others],
        "monitoring": [f"node{n}" for n in others[:1]],
        "storage": [f"node{n}" for n in others[1:2]],
        "deployment": [],
    }
    example = (share / "ansible" / "inventory" / "multinode").read_text()
    groups = "".join("\n".join([f"[{group}]", *names, ""]) for group, names in members.items())
    inventory = _inventory(folder, hosts, groups + example[example.index("[baremetal:children]") :])
    settings = {
        "kolla_base_distro": "debian",
        "kolla_internal_vip_address": "192.0.2.250",
        "neutron_external_interface": "eth1",
        "enable_haproxy": False,
        "enable_proxysql": False,
    }
    # Some tasks are delegated to the controller, whose home is read-only.
    (folder / "host_vars").mkdir()
    (folder / "host_vars" / "localhost.yml").write_text("ansible_remote_tmp: /dev/shm/localhost")
    (folder / "globals.yml").write_text(json.dumps(settings))
    passwords = Path(shutil.copy(share / "etc_examples" / "kolla" / "passwords.yml", folder))
    passwords.chmod(0o600)
    subprocess.run([downloads.environment / "bin" / "kolla-genpwd", "--passwords", passwords], check=True)
    return Command(
        [
            "kolla-ansible",
            "genconfig",
            f"--inventory={inventory}",
            f"--configdir={folder}",
            "--tags=cron,memcached,placement,keystone,glance,neutron,heat,horizon,rabbitmq",
        ]
    )


def debops(downloads: Downloads, folder: Path, hosts: int) -> Command:
    """DebOps 3.3.2 applies seven of its common roles"""
    inventory = _inventory(folder, hosts, f"[debops_all_hosts]\nnode[1:{hosts}]\n")
    playbook = shutil.copy(Path(__file__).with_name("debops.yml"), folder)
    collections = downloads.site_packages / "debops" / "_data" / "ansible" / "collections"
    return Command(
        ["ansible-playbook", f"--inventory={inventory}", playbook], {"ANSIBLE_COLLECTIONS_PATH": str(collections)}
    )


def scap(downloads: Downloads, folder: Path, hosts: int) -> Command:
    """The SCAP Security Guide applies its profile ANSSI NT28 high, less the rules on packages and services"""
    playbook = downloads.base / "usr/share/scap-security-guide/ansible/debian11-playbook-anssi_np_nt28_high.yml"
    skipped = sorted(
        set(re.findall(r"- ((?:package|service)_\S+_(?:installed|removed|enabled))$", playbook.read_text(), re.M))
    )
    return Command(
        [
            *("ansible-playbook", f"--inventory={_inventory(folder, hosts, '')}", str(playbook)),
            f"--skip-tags={','.join(skipped)}",
            # In a container it would skip most rules.
            "--extra-vars=ansible_virtualization_type=kvm",
        ]
    )


PROJECTS = {"kolla": kolla, "debops": debops, "scap": scap}
