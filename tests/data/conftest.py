import pytest

from tabbench.data import find_tables


@pytest.fixture
def load_file(tmp_path):
    """Writes text or bytes to a file and loads it as `suite=file` does."""

    def load(content, name="table.csv", target="y", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        (source,) = find_tables("file", path=str(path), target=target, **options)
        return source.load()

    return load
