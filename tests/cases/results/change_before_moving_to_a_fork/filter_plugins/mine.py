class FilterModule:
    def filters(self):
        return {"mine": str}
