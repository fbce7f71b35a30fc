# For ansible-builder. Put Myelin's wheel in wheels/ beside this file.
version: 3

images:
  base_image:
    name: fedora:42

dependencies:
  python_interpreter:
    package_system: python3
  ansible_core:
    package_pip: ansible-core>=2.16,<2.23
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients

additional_build_files:
  - src: wheels/*.whl
    dest: wheels
  - src: myelin.py
    dest: callback

additional_build_steps:
  append_final:
    - COPY _build/wheels /wheels
    - RUN $PYCMD -m pip install /wheels/*.whl
    - COPY _build/callback/myelin.py /usr/share/ansible/plugins/callback/
    - ENV ANSIBLE_CALLBACKS_ENABLED=myelin.core.accelerate
