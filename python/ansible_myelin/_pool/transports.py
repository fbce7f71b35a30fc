"""How a job reached its target. The pool only passes that on."""

import enum


class Fallback(enum.Enum):
    """Why a job did not go by the transport that it asked for. A transport lists its own reasons in a subclass."""

    @property
    def key(self) -> str:
        return self.name.lower()


class CompanionWanted:
    """A worker's message: the controller should call `companions.on_wanted`."""
