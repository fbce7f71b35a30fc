def _numbers():
    number = 0
    while True:
        number += 1
        yield number


numbers = _numbers()
