"""Workers, lanes and process models. Nothing here imports Ansible or Mitogen."""
