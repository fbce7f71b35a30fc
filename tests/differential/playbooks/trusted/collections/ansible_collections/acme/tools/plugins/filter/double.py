seen = []


class FilterModule:
    def filters(self):
        return {"double": lambda value: seen.append(value) or value * 2}
