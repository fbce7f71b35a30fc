from pathlib import Path

SETTING = Path("data/table.txt").read_text().strip()
