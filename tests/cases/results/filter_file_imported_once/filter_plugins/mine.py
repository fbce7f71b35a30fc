import os

with open(os.environ["IMPORT_LOG"], "a") as log:
    log.write("imported\n")
os.environ["LEFT_BEHIND"] = "yes"


class FilterModule:
    def filters(self):
        return {"mine": str}
