from pathlib import Path


class TestModule:
    def tests(self):
        table = Path("data/table.txt").read_text().strip()
        return {"in_table": lambda value: value == table}
