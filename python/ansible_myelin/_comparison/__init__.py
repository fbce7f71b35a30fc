"""Whether two runs gave the same results, for `myelin compare` and the differential tests. It knows no Ansible code."""
