class FilterModule:
    def filters(self):
        return {"double": lambda value: value * 2}
