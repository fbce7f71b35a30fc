import sys


def note(value):
    sys.noted = value
    return value


class FilterModule:
    def filters(self):
        return {"note": note, "noted": lambda _: sys.noted}
