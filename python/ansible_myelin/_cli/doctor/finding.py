"""What one check has to say."""

import dataclasses
from typing import Literal


@dataclasses.dataclass(frozen=True)
class Finding:
    check: str
    # An error means that Myelin could not run; a warning, that it would be off or held back.
    status: Literal["ok", "warning", "error"]
    message: str
    fix: str | None = None
