"""Noticing that a process which was started now would differ from this one."""

from __future__ import annotations

import contextlib
import glob
import os
import pwd
import site
import sys
from collections.abc import Iterable

_SHELL = """
    /etc/environment /etc/default/locale /etc/locale.conf /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc
    /etc/zshenv /etc/zsh/zshenv /etc/login.defs /etc/pam.d /etc/security /etc/security/limits.d /etc/nsswitch.conf
    /etc/selinux/config ~/.pam_environment ~/.profile ~/.bash_profile ~/.bash_login ~/.bashrc ~/.bashrc.d ~/.zshenv
    ~/.zprofile ~/.cshrc ~/.tcshrc ~/.config/fish/config.fish
"""
_SSH = """
    /etc/nologin /etc/ssh/sshd_config /etc/ssh/sshd_config.d /etc/ssh/sshrc ~/.ssh/environment ~/.ssh/rc
    ~/.ssh/authorized_keys
"""
_BECOME = """
    /etc/sudo.conf /etc/sudoers /etc/sudoers.d /usr/local/etc/sudoers /usr/local/etc/sudoers.d /usr/bin/sudo /bin/su
    /etc/shells /etc/default/su
"""
# OpenSSL reads its settings once, when hashlib is imported.
_OPENSSL = """
    /etc/ssl/openssl.cnf /etc/ssl/openssl.cnf.d /usr/lib/ssl/openssl.cnf /etc/pki/tls/openssl.cnf /etc/pki/tls/openssl.d
    /etc/crypto-policies/back-ends/opensslcnf.config
"""
_ACCOUNTS = ("/etc/passwd", "/etc/group", "/etc/shadow")


def _with_entries(names: str) -> list[str]:
    paths = [os.path.expanduser(name) for name in names.split()]
    for folder in list(paths):
        with contextlib.suppress(OSError):
            paths += [os.path.join(folder, entry) for entry in os.listdir(folder)]
    return paths


def of_login() -> list[str]:
    return _with_entries(_SHELL + _SSH)


def of_become(has_password: bool) -> list[str]:
    return _with_entries(_SHELL + _BECOME) + ["/etc/shadow"] * has_password


def of_python() -> list[str]:
    name = os.path.basename(sys.executable)
    namesakes = [os.path.join(folder, name) for folder in os.get_exec_path()]
    # Python leaves out of its path a folder that did not exist when it started.
    folders = [*sys.path, *site.getsitepackages(), site.getusersitepackages()]
    # libselinux reads them once.
    labels = glob.glob("/etc/selinux/*/contexts/files/*")
    hooks = [getattr(sys.modules.get(name), "__file__", None) or "" for name in ("sitecustomize", "usercustomize")]
    return [
        sys.executable,
        *namesakes,
        *folders,
        *labels,
        *hooks,
        *_with_entries(_OPENSSL),
        os.environ.get("OPENSSL_CONF", ""),
        # libc remembers that a locale is missing.
        "/usr/lib/locale",
        "/usr/lib/locale/locale-archive",
        "/etc/ld.so.cache",
        "/etc/ld.so.preload",
        "/etc/localtime",
    ]


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_ctime_ns, status.st_size


def _expiry(*users: str | None) -> list[bytes]:
    """sudo and su refuse an account that has expired, even if they ask for no password."""
    names = tuple(os.fsencode(user) + b":" for user in users if user)
    try:
        with open("/etc/shadow", "rb") as file:
            return [line.split(b":", 2)[-1] for line in file if line.startswith(names)]
    except OSError:
        return []


def _account() -> object:
    try:
        entry = pwd.getpwuid(os.getuid())
    except KeyError:
        return None
    groups = sorted(os.getgrouplist(entry.pw_name, entry.pw_gid))
    return entry, groups, _expiry(entry.pw_name, os.environ.get("SUDO_USER"))


class Watch:
    """The files, this user's account and groups, the working directory and the host's name."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = sorted(set(paths))
        self._directory = os.getcwd()
        self._stamps = self._look()
        self._account_files, self._account = list(map(_stamp, _ACCOUNTS)), _account()

    def _look(self) -> list[object]:
        return [os.uname(), _stamp(self._directory)[:2], *map(_stamp, self._paths)]

    def has_changed(self) -> bool:
        account_files = list(map(_stamp, _ACCOUNTS))
        # Other people's accounts change often, and do not matter.
        if account_files != self._account_files and _account() == self._account:
            self._account_files = account_files
        return account_files != self._account_files or self._look() != self._stamps
