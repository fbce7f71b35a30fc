"""A slow check, for tests, that each job behaves as if it had been forked. See docs/audit.md.

It works from what Ansible and Python hold, and from none of the lists of the code that it checks.
"""
