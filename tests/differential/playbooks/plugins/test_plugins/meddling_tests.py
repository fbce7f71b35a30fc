from meddling import meddle


class TestModule:
    def tests(self):
        return {"meddling": lambda value: meddle().startswith("call 1,")}
