"""The code that numba saves."""

import pytest

from cppol.compiled import compiled


def twice(x):
    return 2 * x


@pytest.mark.parametrize(("pattern", "content"), [("*.nbi", b""), ("*.nbc", b""), ("*.nbi", bytes(100))])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, pattern, content):
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.core.config.reload_config", lambda: None)
    assert compiled(twice)(1) == 2
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(content)
    assert (compiled(twice)(2), file.read_bytes() != content) == (4, True)
