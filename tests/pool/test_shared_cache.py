import os

from ansible_myelin._pool.shared_cache import SharedCache


def in_fork(action):
    if not (pid := os.fork()):
        try:
            action()
        finally:
            os._exit(0)
    os.waitpid(pid, 0)


def test_what_a_fork_puts_is_found_by_its_parent():
    cache = SharedCache()
    with cache._file:
        assert cache.get(b"key") is None
        in_fork(lambda: (cache.put(b"key", b"value"), cache.put(b"empty", b"")))
        assert (cache.get(b"key"), cache.get(b"empty"), cache.get(b"other")) == (b"value", b"", None)


def test_nothing_is_read_from_the_record_of_a_writer_that_was_killed():
    cache = SharedCache()
    with cache._file:
        cache.put(b"whole", b"1")
        cache.put(b"torn", b"2" * 100)
        cache._file.truncate(cache._file.tell() - 10)
        cache.put(b"later", b"3" * 100)
        assert [cache.get(key) for key in (b"whole", b"torn", b"later")] == [b"1", None, None]
