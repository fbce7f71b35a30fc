from ansible_myelin._ansible.speed.values.patches import Values

__all__ = ["Values"]
