from importlib.metadata import version

RELEASE = tuple(map(int, version("ansible-core").split(".")[:2]))
HAS_TAGS = RELEASE >= (2, 19)


def messages(run, task):
    return {host: result.get("msg") for host, result in run.results(task).items()}
