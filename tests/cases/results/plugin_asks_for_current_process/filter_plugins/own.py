import multiprocessing


def process_kind(_):
    return multiprocessing.current_process().name.partition("-")[0]


def current_host(_):
    return getattr(getattr(multiprocessing.current_process(), "_host", None), "name", "none")


class FilterModule:
    def filters(self):
        return {"process_kind": process_kind, "current_host": current_host}
