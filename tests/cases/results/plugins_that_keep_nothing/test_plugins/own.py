class TestModule:
    def tests(self):
        return {"small": lambda number: number < 10}
