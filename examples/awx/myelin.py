from ansible_collections.myelin.core.plugins.plugin_utils.switch import CallbackModule  # noqa: F401
