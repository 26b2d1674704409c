import gzip

import numpy as np
import pytest

from skysift import InputError, SkysiftWarning
from skysift.core import limits
from skysift.core.inputs import find_sources, open_binary, read_bytes, suffix_of


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def ids(*arguments):
    return [source.id for source in find_sources(*arguments)]


def test_folder_gives_nested_paths_and_leaves_out_strays(tmp_path):
    touch(tmp_path, "b.txt", "night 1/a.TXT.gz", "README.txt", ".hidden.txt", ".git/c.txt", "x.png")
    touch(tmp_path, "__MACOSX/b.txt", "~$b.txt", "out.csv.failures.csv", "b.txt.log")
    with pytest.warns(SkysiftWarning, match=r"other kinds: \.png \(1\)$"):
        sources = find_sources(tmp_path, {".txt", ".csv"}, companions={".log"})
    assert [source.id for source in sources] == ["b.txt", "night 1/a.TXT.gz"]
    assert sources[1].path == tmp_path / "night 1/a.TXT.gz"


def test_order_and_repeats_change_nothing(tmp_path):
    a, b = touch(tmp_path, "a.txt", "deep/b.txt")
    assert ids([b, a, a]) == ids((str(a), str(b))) == ["a.txt", "b.txt"]
    assert ids([b, tmp_path]) == ids([tmp_path, b]) == ["a.txt", "deep/b.txt"]


def test_files_of_one_name_get_distinct_ids(tmp_path):
    paths = touch(tmp_path, "harps/rv.txt", "hires/rv.txt", "hires/other.txt")
    assert ids(paths) == ["harps/rv.txt", "hires/rv.txt", "other.txt"]
    assert {source.path for source in find_sources(paths)} == set(paths)


def test_list_as_saved_on_windows(tmp_path):
    a, b = touch(tmp_path, "a b.txt", "c.txt")
    (tmp_path / "list").write_bytes(f'\ufeff# mine\r\n"{a}"\r\n\r\nc.txt \r\n'.encode())
    assert [source.path for source in find_sources(f"@{tmp_path}/list")] == [a, b]


def test_linked_folders_are_followed_once(tmp_path):
    touch(tmp_path, "store/a.txt", "run/b.txt")
    (tmp_path / "run/linked").symlink_to(tmp_path / "store")
    (tmp_path / "run/loop").symlink_to(tmp_path / "run")
    assert ids(tmp_path / "run") == ["b.txt", "linked/a.txt"]


def test_objects_pass_through_in_order():
    arrays = (np.arange(3), np.ones(3))
    assert [source.data for source in find_sources(arrays)] == [arrays]
    assert [source.data for source in find_sources([{"b": 1}, {"a": 2}])] == [{"b": 1}, {"a": 2}]


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no files to read \(\.fits\)"):
        find_sources(tmp_path, {".fits"})
    with pytest.raises(InputError, match="check the name after @"):
        find_sources(f"@{tmp_path}/missing")
    with pytest.raises(InputError, match="no inputs"):
        find_sources([])


def test_gzip_is_seen_through(tmp_path):
    path = tmp_path / "a.CSV.gz"
    path.write_bytes(gzip.compress(b"1,2\n" * 100))
    with open_binary(path) as file:
        assert file.read() == read_bytes(path) == b"1,2\n" * 100
    assert suffix_of(path) == ".csv"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        read_bytes(path)


def test_decompressed_size_is_limited(tmp_path):
    path = tmp_path / "zeros.gz"
    path.write_bytes(gzip.compress(bytes(5_000_000)))
    with pytest.raises(InputError, match="limit of 1,000,000"):
        read_bytes(path, limits.Limit(1_000_000, "bytes", "split it"))


@pytest.mark.parametrize("count", [-1, float("nan"), float("inf"), 10**400, 2_000_001])
def test_limit_refuses(count):
    limits.PIXELS.check(2_000_000)
    with pytest.raises(InputError, match="limit of 2,000,000"):
        limits.PIXELS.check(count)
