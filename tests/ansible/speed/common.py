from tests.support.project import RELEASE

HAS_TAGS = RELEASE >= (2, 19)


def messages(run, task):
    return {host: result.get("msg") for host, result in run.results(task).items()}
