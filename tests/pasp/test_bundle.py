import io
import json
import shutil
import tarfile

import pytest

from common.assets import conda_prefix
from common.errors import PaspError
from common.models.compact.tables import tables_path
from pasp import bundle

PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"


def tiny_archives(prefix, folder):
    """Stands in for the download: one conda package, whose one file names its prefix."""
    file = {"_path": "where", "path_type": "hardlink", "file_mode": "text"}
    members = {
        "info/index.json": json.dumps(
            {"name": prefix.name, "version": "1", "build": "0", "build_number": 0}
            | {"subdir": "noarch", "depends": []}
        ),
        "info/paths.json": json.dumps(
            {"paths_version": 1, "paths": [file | {"prefix_placeholder": PLACEHOLDER}]}
        ),
        "where": PLACEHOLDER,
    }
    folder.mkdir(exist_ok=True)
    with tarfile.open(path := folder / f"{prefix.name}-1-0.tar.bz2", "w:bz2") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return [path]


@pytest.fixture
def copied(tmp_path, monkeypatch):
    """A bundle that was moved after it was written, and an empty cache."""
    monkeypatch.setattr(bundle, "save_archives", tiny_archives)
    bundle.write_bundle(tmp_path / "written", [])
    monkeypatch.setenv("PASP_CACHE", str(tmp_path / "cache"))
    return shutil.move(tmp_path / "written", tmp_path / "别处 copy")


def test_a_bundle_is_installed_for_the_paths_of_its_new_host(copied, tmp_path):
    for _ in range(2):
        bundle.install_bundle(copied)
    for name, packages in bundle.PREFIXES.items():
        assert (conda_prefix(name, packages) / "where").read_text() == f"{tmp_path}/cache/{name}"
    assert tables_path().read_bytes() == (copied / tables_path().name).read_bytes()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("bundle.json", "not a whole bundle"), ("servers/servers-1-0.tar.bz2", "its checksum")],
)
def test_a_damaged_bundle_installs_nothing(copied, tmp_path, name, complaint):
    (copied / name).write_text("cut short")
    with pytest.raises(PaspError, match=complaint):
        bundle.install_bundle(copied)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"system": "linux riscv64"}, "made on linux riscv64"), ({"contents": []}, "this release")],
)
def test_a_bundle_of_another_system_or_release_is_refused(copied, change, complaint):
    manifest = copied / bundle.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(PaspError, match=complaint):
        bundle.install_bundle(copied)
