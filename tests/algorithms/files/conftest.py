import pytest

from tidemine import read


@pytest.fixture
def read_text(tmp_path):
    """Saves text or bytes under a name and reads it. The reader's remarks collect in `.remarks`."""

    def save_and_read(content, name="in.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, report=save_and_read.remarks.append, **options)

    save_and_read.remarks = []
    return save_and_read
