"""Every difference between ansible-core's releases."""
