"""The program that `myelin compare` starts for each run. With MYELIN_ENABLED=0 it imports no native code."""

import sys

from ansible_myelin import install
from ansible_myelin._ansible.recording import playbook
from ansible_myelin._ansible.recording.channel import Channel

if __name__ == "__main__":
    descriptor, program, *arguments = sys.argv[1:]
    playbook.run(Channel(int(descriptor), install), program, arguments)
