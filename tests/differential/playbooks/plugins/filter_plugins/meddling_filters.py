from meddling import meddle


class FilterModule:
    def filters(self):
        return {"meddle": lambda value: meddle()}
