from site_settings import SETTING


class FilterModule:
    def filters(self):
        return {"from_helper": lambda value: SETTING}
