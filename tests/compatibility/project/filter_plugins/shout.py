heard = []


class FilterModule:
    def filters(self):
        return {"shout": lambda text: heard.append(text) or text.upper()}
