"""What a job tells the controller beside its result. Each is a `Scope.note`."""


class UnvettedPlugins(set[str]):
    """Those that the job has used, each with its type, as in `filter:mine`."""


class ImportedFiles(list[str]):
    """Files and folders that the job's worker has read for good. It is outdated when one of them changes."""
