from ansible.parsing.vault import VaultSecret
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "passwords"

    def v2_playbook_on_play_start(self, play):
        if play.name == "production":
            play.get_loader()._vault.secrets.append(("production", VaultSecret(b"example")))
