import pytest

from scenewise.errors import InputError
from scenewise.io.output import check_outputs, whole_file


def test_a_file_gets_its_exact_name_and_normal_permissions(tmp_path):
    with whole_file(path := tmp_path / "new/result") as file:
        file.write(b"done")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"done"
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("name", ["old", "a/b/new"])
@pytest.mark.parametrize(("fault", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)])
def test_a_failure_changes_nothing(make, name, fault, seen):
    root = make({"old": "kept"})
    with pytest.raises(seen), whole_file(root / name) as file:
        file.write(b"half")
        raise fault
    assert [path.read_text() for path in root.iterdir()] == ["kept"]


def test_bad_outputs_are_refused_early(make):
    root = make({"input": "", "earlier": ""})
    (root / "soft").symlink_to(root / "input")
    (root / "hard").hardlink_to(root / "input")
    for name, cause in {
        "input": "inputs",
        "soft": "inputs",
        "hard": "inputs",
        ".": "folder",
        "input/x": "write",
    }.items():
        with pytest.raises(InputError, match=cause):
            check_outputs([root / name], [root / "gone", root / "input"])
    check_outputs([root / "earlier"], [root / "input"])
    check_outputs([root / "new/out"], [])
    assert len(list(root.iterdir())) == 4
