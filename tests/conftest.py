import tarfile

import pytest
from support import SHARED, need_shared


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """trace(name) unpacks a shared archive once and gives its directory. Do not change it."""
    root = tmp_path_factory.mktemp("traces")

    def unpack(name):
        if not (root / name).exists():
            kind = "public" if (SHARED / f"traces/public/{name}.tar.xz").exists() else "recorded"
            with tarfile.open(need_shared(f"traces/{kind}/{name}.tar.xz")) as archive:
                archive.extractall(root, filter="data")
        return root / name

    return unpack
