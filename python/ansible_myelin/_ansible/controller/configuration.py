"""What `myelin doctor` needs to know of Ansible's configuration, as Ansible itself reads it."""

import dataclasses
import os

_VARIABLE = "ANSIBLE_CALLBACKS_ENABLED"


class ConfigurationError(Exception):
    """Ansible refuses its configuration. The message is Ansible's."""


@dataclasses.dataclass(frozen=True)
class Configuration:
    file: str | None
    callbacks: list[str]
    # A file's path, "env: NAME" or "default".
    callbacks_origin: str
    # What the list would be without the variable.
    callbacks_in_file: list[str]
    callback_folders: list[str]
    keeps_remote_files: bool
    forks: int
    strategy: str
    strategy_folders: list[str]


def read_configuration() -> Configuration:
    try:
        from ansible import constants

        callbacks, origin = constants.config.get_config_value_and_origin("CALLBACKS_ENABLED")
        variable = os.environ.pop(_VARIABLE, None)
        try:
            in_file = constants.config.get_config_value("CALLBACKS_ENABLED")
        finally:
            os.environ.update({} if variable is None else {_VARIABLE: variable})
    except Exception as error:
        raise ConfigurationError(str(error)) from error
    return Configuration(
        file=constants.CONFIG_FILE and str(constants.CONFIG_FILE),
        callbacks=[str(name) for name in callbacks or ()],
        callbacks_origin=str(origin),
        callbacks_in_file=[str(name) for name in in_file or ()],
        callback_folders=[str(folder) for folder in constants.DEFAULT_CALLBACK_PLUGIN_PATH or ()],
        keeps_remote_files=bool(constants.DEFAULT_KEEP_REMOTE_FILES),
        forks=int(constants.DEFAULT_FORKS),
        strategy=str(constants.DEFAULT_STRATEGY),
        strategy_folders=[str(folder) for folder in constants.DEFAULT_STRATEGY_PLUGIN_PATH or ()],
    )


def start_plugin_loader() -> None:
    """As Ansible's programs do. Mitogen's modules cannot be imported before that."""
    from ansible.plugins import loader
    from ansible.utils.collection_loader import AnsibleCollectionConfig

    if not AnsibleCollectionConfig.collection_finder:
        loader.init_plugin_loader()
