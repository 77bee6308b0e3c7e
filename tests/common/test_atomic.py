import os
import threading
from concurrent.futures import ThreadPoolExecutor

from alphadm_fairseq.common.atomic import write_atomically


def test_two_threads_may_write_one_path_at_once(tmp_path, monkeypatch):
    """As two runs of a sweep do with the references."""
    both_have_written = threading.Barrier(2, timeout=10)
    monkeypatch.setattr(os, "fsync", lambda _: both_have_written.wait())
    path, texts = tmp_path / "references.txt", ["a long one\n", "short\n"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_atomically, [path, path], texts))
    assert path.read_text() in texts
    assert list(tmp_path.iterdir()) == [path]
