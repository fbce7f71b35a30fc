"""What a project uses, for `myelin doctor PLAYBOOK`. It renders no template and reads no inventory source or vault."""
