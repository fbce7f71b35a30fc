class FilterModule:
    def filters(self):
        return {"second_filter": str}
