from importlib.metadata import version

HAS_TAGS = tuple(map(int, version("ansible-core").split(".")[:2])) >= (2, 19)


def messages(run, task):
    return {host: result.get("msg") for host, result in run.results(task).items()}
