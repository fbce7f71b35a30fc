"""Public Ansible projects, run whole against throwaway Debian targets."""
