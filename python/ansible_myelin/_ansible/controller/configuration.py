"""What `myelin doctor` needs to know of Ansible's configuration, as Ansible itself reads it."""

import dataclasses


class ConfigurationError(Exception):
    """Ansible refuses its configuration. The message is Ansible's."""


@dataclasses.dataclass(frozen=True)
class Configuration:
    file: str | None
    callbacks: list[str]
    # A file's path, "env: NAME" or "default".
    callbacks_origin: str
    forks: int
    strategy: str
    strategy_folders: list[str]


def read_configuration() -> Configuration:
    try:
        from ansible import constants

        callbacks, origin = constants.config.get_config_value_and_origin("CALLBACKS_ENABLED")
    except Exception as error:
        raise ConfigurationError(str(error)) from error
    return Configuration(
        file=constants.CONFIG_FILE and str(constants.CONFIG_FILE),
        callbacks=[str(name) for name in callbacks or ()],
        callbacks_origin=str(origin),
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
