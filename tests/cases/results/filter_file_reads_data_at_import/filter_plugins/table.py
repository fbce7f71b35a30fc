from pathlib import Path

TABLE = (Path(__file__).parent.parent / "data/table.txt").read_text().strip()


class FilterModule:
    def filters(self):
        return {"from_table": lambda value: TABLE}
