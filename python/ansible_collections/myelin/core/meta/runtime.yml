# Low, so that on an old release the one warning is that of Myelin standing down.
requires_ansible: ">=2.9.10"
