"""What `myelin compare` adds to each ansible-playbook that it runs. Stock runs it too, so it patches no class."""
