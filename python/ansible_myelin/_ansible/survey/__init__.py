"""What a project uses, for `myelin doctor PLAYBOOK`. It runs no task, inventory source or vault script."""
