namespace: myelin
name: core
version: 0.3.0
readme: README.md
authors: [The Myelin maintainers]
description: The switch that turns on Myelin, a native process layer for Ansible controllers
license: [GPL-3.0-or-later]
