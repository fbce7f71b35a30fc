"""What every command prints for --version."""

from ansible_myelin._native import VERSION

VERSION_LINE = f"myelin {VERSION}"
