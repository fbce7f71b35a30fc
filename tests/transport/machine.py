"""An sshd with accounts of its own, whose changes to /etc, /home and its name end with it."""

import os

from tests.support.sshd import Sshd

SYSTEM_PYTHON = "/usr/bin/python3"
PASSWORD = "open sesame"
# `userdel` sees the processes of every machine, so those that run side by side must not share user ids.
FIRST_UID = 20000 + 100 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))

SET_UP = f"""
set -e
mount -t tmpfs tmpfs /home; mkdir /home/.upper /home/.work
mount -t overlay overlay -o lowerdir=/etc,upperdir=/home/.upper,workdir=/home/.work /etc
for folder in /var/log /var/mail /run; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir /run/sshd
sed -i 's/^UID_MIN.*/UID_MIN {FIRST_UID}/' /etc/login.defs
for user in ann bob; do useradd --create-home --shell /bin/bash $user; echo "$user:{PASSWORD}" | chpasswd; done
printf '%s\\n' 'Defaults passwd_tries=2, !fqdn, logfile=/var/log/sudo' 'root ALL=(ALL) ALL' \\
  'ann ALL=(ALL) NOPASSWD: ALL' 'bob ALL=(ALL) ALL' '@includedir /etc/sudoers.d' > /etc/sudoers
install -m 644 "$1" /run/keys; shift
exec "$@" -o AuthorizedKeysFile=/run/keys -o 'AllowUsers=root ann bob' -o SetEnv=MACHINE=1 -o PasswordAuthentication=yes
"""


class Machine(Sshd):
    """ann may use sudo freely, and bob with his password. Each `with` starts afresh."""

    options = ()

    def command(self, program, config):
        script = ["sh", "-c", SET_UP, "sh", f"{self.key}.pub", *super().command(program, config), *self.options]
        return ["unshare", "--mount", "--uts", *script]

    def host_vars(self, name):
        own = {"ansible_user": "ann", "ansible_python_interpreter": SYSTEM_PYTHON}
        return super().host_vars(name) | own | {"ansible_remote_tmp": "~/.ansible/tmp"}

    def read(self, path):
        with open(f"/proc/{self.pid}/root{path}") as file:
            return file.read()
