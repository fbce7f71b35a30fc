CALLS = []


def count(value):
    CALLS.append(value)
    return len(CALLS)


class FilterModule:
    def filters(self):
        return {"calls": count}
