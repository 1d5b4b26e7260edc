"""A damaged model file is refused, and a failed save leaves the earlier file whole."""

import json
import os
import random
import signal
import subprocess
import sys

import golden
import pytest

import factorwood as fw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and resource limits")


@pytest.mark.parametrize("name", golden.EXAMPLES)
def test_cut_or_altered_files_are_refused(name, tmp_path):
    content, rng = golden.fitted(name)[0], random.Random(0)
    damaged = [content[:end] for end in (0, 7, 8, 100, len(content) // 2, -1)] + [content + b"\0"]
    for at in rng.sample(range(len(content)), 30):
        damaged.append(
            content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]
        )
    for file in damaged:
        (tmp_path / "m.fw").write_bytes(file)
        with pytest.raises(ValueError, match=r"m\.fw: cannot open the model"):
            fw.load(tmp_path / "m.fw")


def test_files_from_a_later_release_say_so(tmp_path):
    import mutate

    metadata, arrays = mutate.unpack(golden.fitted("fm")[0])
    for change, message in [({"format_version": 3}, "newer format"), ({"kind": "x"}, 'kind "x"')]:
        (tmp_path / "m.fw").write_bytes(mutate.pack(metadata | change, arrays))
        with pytest.raises(ValueError, match=f"{message}.*upgrade"):
            fw.load(tmp_path / "m.fw")


def test_mutants_with_a_valid_checksum_are_refused_or_work(tmp_path):
    """FACTORWOOD_MUTANTS sets how many there are of each file, for a longer run."""
    import mutate

    for name in golden.EXAMPLES:
        content, rows, _ = golden.fitted(name)
        (tmp_path / f"{name}.fw").write_bytes(content)
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    count = os.environ.get("FACTORWOOD_MUTANTS", "100")
    command = [sys.executable, mutate.__file__, count, "0", *tmp_path.glob("*.fw")]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=3 * int(count))
    assert ended.returncode == 0, ended.stdout[-600:] + ended.stderr[-2000:]
    report = json.loads(ended.stdout.splitlines()[-1])
    assert report["failures"] == []
    assert min(report["refused"], report["opened"]) > int(count)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "killed"])
def test_a_failed_save_leaves_the_earlier_file(killed, tmp_path):
    import resource

    path, (earlier, *_) = tmp_path / "m.fw", golden.fitted("fm")
    path.write_bytes(earlier)
    model = fw.load(path)
    if (child := os.fork()) == 0:
        try:
            # Past this size a write fails, or by default ends the process.
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            model.save(path)
        except OSError:
            os._exit(7)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (-signal.SIGXFSZ if killed else 7)
    assert path.read_bytes() == earlier
    assert killed or os.listdir(tmp_path) == ["m.fw"]
