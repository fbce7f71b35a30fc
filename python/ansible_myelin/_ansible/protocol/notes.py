"""What a job tells the controller beside its result. Each is a `Scope.note`."""


class UnvettedPlugins(set[str]):
    """Those that the job has used, each with its type, as in `filter:mine`."""


class ImportedFiles(list[str]):
    """The files and folders of modules that the worker has imported. It is replaced when one of them changes."""
