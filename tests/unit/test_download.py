import hashlib
import io
import logging
import random
import socket
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from local_server import local_server
from pointtransfer.core.errors import UserError
from pointtransfer.io import download, resuming
from pointtransfer.io.download import fetch
from pointtransfer.io.resuming import FRUITLESS_ATTEMPTS
from pointtransfer.registry.catalogue import Archive, Mirror

NAME = "shapes.zip"
LOGIN_PAGE = b"\n<!DOCTYPE html><html><form>Sign in</form></html>"
TOKEN = "made-up-token"


def zip_of_noise(seed, size=300_000):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("noise"), random.Random(seed).randbytes(size))
    return buffer.getvalue()


BODY, OTHER = zip_of_noise(0), zip_of_noise(1)


def checksum(body, algorithm="sha256"):
    return f"{algorithm}:{hashlib.new(algorithm, body).hexdigest()}"


def archive_at(*urls, **fields):
    return Archive(name=NAME, mirrors=[Mirror(url=url, **fields) for url in urls])


def failure(archive, folder):
    with pytest.raises(UserError) as caught:
        fetch(archive, folder)
    return str(caught.value)


def files_in(folder):
    return [path.name for path in folder.iterdir() if path.suffix != ".lock"]


def bytes_received(folder):
    return sum(path.stat().st_size for path in folder.glob("*.part"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(autouse=True)
def _quick_and_direct(monkeypatch, caplog):
    monkeypatch.setattr(resuming, "RETRY_PAUSE_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level(logging.DEBUG)


@pytest.fixture
def server():
    with local_server() as server:
        yield server


@pytest.fixture
def interrupted(server, tmp_path):
    """An archive of which an earlier call received 1000 bytes."""
    archive = archive_at(server.add("/a", BODY, cuts=[1000] + [0] * FRUITLESS_ATTEMPTS))
    assert "connection was cut" in failure(archive, tmp_path)
    assert not (tmp_path / NAME).exists()
    server.requests.clear()
    return archive


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_an_archive_is_downloaded_once(algorithm, server, tmp_path):
    archive = archive_at(server.add("/a", BODY), checksum=checksum(BODY, algorithm))
    folder = tmp_path / "new" / "folder"
    assert fetch(archive, folder) == fetch(archive, folder) == folder / NAME
    assert (folder / NAME).read_bytes() == BODY
    assert files_in(folder) == [NAME]
    assert len(server.requests) == 1


def test_a_cut_connection_is_resumed_as_long_as_it_gets_further(server, tmp_path):
    cuts = 2 * FRUITLESS_ATTEMPTS
    url = server.add("/a", BODY, cuts=[1000] * cuts)
    assert fetch(archive_at(url, checksum=checksum(BODY)), tmp_path).read_bytes() == BODY
    assert server.seen("Range") == [None] + [f"bytes={1000 * (n + 1)}-" for n in range(cuts)]


def test_a_later_call_resumes(interrupted, server, tmp_path):
    assert fetch(interrupted, tmp_path).read_bytes() == BODY
    assert server.seen("Range") == ["bytes=1000-"]


def test_a_killed_process_is_resumed(server, tmp_path):
    archive = archive_at(server.add("/a", BODY, stalls=[100_000]))
    code = (
        "import sys; from pointtransfer.io.download import Archive, Path, fetch;"
        "fetch(Archive.model_validate_json(sys.argv[1]), Path(sys.argv[2]))"
    )
    with subprocess.Popen([sys.executable, "-c", code, archive.model_dump_json(), tmp_path]) as job:
        try:
            wait_until(lambda: bytes_received(tmp_path))
        finally:
            job.kill()
    received = bytes_received(tmp_path)
    assert fetch(archive, tmp_path).read_bytes() == BODY
    assert server.seen("Range") == [None, f"bytes={received}-"]


def test_a_stop_during_the_check_costs_no_download(server, tmp_path, monkeypatch):
    archive = archive_at(server.add("/a", BODY))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(download, "find_damage", sys.exit)
        fetch(archive, tmp_path)
    assert not (tmp_path / NAME).exists()
    assert fetch(archive, tmp_path).read_bytes() == BODY
    assert len(server.requests) == 1


def test_a_silent_server_times_out_and_is_resumed(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(resuming, "TIMEOUT_S", 0.3)
    url = server.add("/a", BODY, stalls=[100_000])
    assert fetch(archive_at(url), tmp_path).read_bytes() == BODY
    assert "no answer for 0.3 s" in caplog.text
    assert server.seen("Range")[-1] is not None


def test_a_server_that_ignores_range_starts_again(interrupted, server, tmp_path):
    server.add("/a", BODY, honours_range=False)
    assert fetch(interrupted, tmp_path).read_bytes() == BODY


def test_a_server_that_never_gets_further_is_given_up(server, tmp_path):
    url = server.add("/a", BODY, honours_range=False, cuts=[1000] * 100)
    assert "got no further" in failure(archive_at(url), tmp_path)
    assert len(server.requests) == 1 + FRUITLESS_ATTEMPTS


@pytest.mark.parametrize("successor", [OTHER, zip_of_noise(2, 10)], ids=["same size", "HTTP 416"])
def test_a_file_that_changed_on_the_server_starts_again(successor, interrupted, server, tmp_path):
    server.add("/a", successor)
    assert fetch(interrupted, tmp_path).read_bytes() == successor
    assert server.seen("Range") == ["bytes=1000-", None]


def test_one_mirror_never_continues_another(interrupted, server, tmp_path):
    archive = archive_at(server.add("/a", status=404), server.add("/b", OTHER))
    assert fetch(archive, tmp_path).read_bytes() == OTHER
    assert server.seen("Range") == ["bytes=1000-", None]
    assert files_in(tmp_path) == [NAME]


def test_a_busy_server_is_asked_again(server, tmp_path):
    url = server.add("/a", BODY, errors=[503, 429])
    assert fetch(archive_at(url), tmp_path).read_bytes() == BODY


def test_a_wrong_checksum_moves_on_to_the_next_mirror(server, tmp_path):
    archive = archive_at(server.add("/a", OTHER), server.add("/b", BODY), checksum=checksum(BODY))
    assert fetch(archive, tmp_path).read_bytes() == BODY


def test_a_wrong_checksum_leaves_no_file(server, tmp_path):
    message = failure(archive_at(server.add("/a", OTHER), checksum=checksum(BODY)), tmp_path)
    assert f"wrong checksum: expected {checksum(BODY)}, found {checksum(OTHER)}" in message
    assert files_in(tmp_path) == []


@pytest.mark.parametrize("pinned", [None, checksum(BODY)])
def test_a_login_page_is_not_taken_for_the_archive(pinned, server, tmp_path):
    url = server.add("/a", status=302, headers={"Location": server.add("/login", LOGIN_PAGE)})
    assert "login page" in failure(archive_at(url, checksum=pinned), tmp_path)
    assert files_in(tmp_path) == []


def test_a_login_page_spares_the_bytes_received(interrupted, server, tmp_path):
    server.add("/a", LOGIN_PAGE, honours_range=False)
    assert "login page" in failure(interrupted, tmp_path)
    assert bytes_received(tmp_path) == 1000


def test_without_a_checksum_the_sha256_and_progress_are_logged(
    server, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(resuming, "PROGRESS_EVERY_S", 0)
    fetch(archive_at(server.add("/a", BODY)), tmp_path)
    assert checksum(BODY) in caplog.text
    assert "0.1 of 0.3 MB" in caplog.text


@pytest.mark.parametrize("body", [b"", b'{"error": 1}', BODY[:5000]], ids=["empty", "json", "cut"])
def test_without_a_checksum_or_length_damage_is_still_found(body, server, tmp_path):
    url = server.add("/a", body, sends_length=False)
    assert "not an intact archive" in failure(archive_at(url), tmp_path)
    assert files_in(tmp_path) == []


def test_bytes_are_stored_as_sent_whatever_their_label(server, tmp_path):
    url = server.add("/a", BODY, headers={"Content-Encoding": "gzip", "Content-Type": "text/html"})
    assert fetch(archive_at(url), tmp_path).read_bytes() == BODY


def test_the_error_lists_every_mirror_and_where_the_file_goes(server, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        causes = {
            server.url("/missing"): "HTTP 404",
            server.add("/private", status=403): "access was refused (HTTP 403",
            server.add("/loop", status=302, headers={"Location": "/loop"}): "Exceeded 30 redirects",
            f"http://127.0.0.1:{deaf.getsockname()[1]}/a": "could not connect",
        }
        message = failure(archive_at(*causes), tmp_path)
    for url, cause in causes.items():
        assert f"{url}: {cause}" in message
    assert message.endswith(str(tmp_path / NAME))


def test_an_unwritable_folder_is_named(server, tmp_path):
    (tmp_path / "file").touch()
    assert str(tmp_path / "file") in failure(archive_at(server.url("/a")), tmp_path / "file")


@pytest.mark.parametrize("value", ["", f"{TOKEN}\nmore"], ids=["missing", "malformed"])
def test_an_unusable_token_names_its_variable(value, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_TOKEN", value)
    message = failure(archive_at(server.add("/a", BODY), token="SHAPES_TOKEN"), tmp_path)
    assert "SHAPES_TOKEN" in message
    assert TOKEN not in message
    assert server.requests == []


def test_a_refused_token_is_neither_shown_nor_passed_on(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SHAPES_TOKEN", TOKEN)
    gated = Mirror(url=server.add("/a", status=401), token="SHAPES_TOKEN")
    message = failure(Archive(name=NAME, mirrors=[gated, Mirror(url=server.url("/b"))]), tmp_path)
    assert "check that SHAPES_TOKEN is valid" in message
    assert TOKEN not in message + caplog.text
    assert server.seen("Authorization") == [f"Bearer {TOKEN}", None]


def test_a_redirect_elsewhere_gets_the_range_but_not_the_token(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPES_TOKEN", f"{TOKEN}\n")
    with local_server() as storage:
        stored = storage.add("/stored", BODY, cuts=[1000])
        url = server.add("/a", status=302, headers={"Location": stored})
        assert fetch(archive_at(url, token="SHAPES_TOKEN"), tmp_path).read_bytes() == BODY
    assert server.seen("Authorization") == [f"Bearer {TOKEN}"] * 2
    assert storage.seen("Authorization") == [None, None]
    assert storage.seen("Range") == [None, "bytes=1000-"]


def archive_with(checksums, server):
    mirrors = [Mirror(url=server.url("/a"), checksum=pinned) for pinned in checksums]
    return Archive(name=NAME, mirrors=mirrors)


@pytest.mark.parametrize("second", [checksum(BODY, "md5"), None])
def test_a_file_placed_by_hand_may_come_from_any_mirror(second, server, tmp_path):
    (tmp_path / NAME).write_bytes(BODY)
    assert fetch(archive_with([checksum(OTHER), second], server), tmp_path) == tmp_path / NAME
    assert list(tmp_path.iterdir()) == [tmp_path / NAME]
    assert server.requests == []


@pytest.mark.parametrize(
    ("checksums", "cause"),
    [([checksum(BODY)], "wrong checksum"), ([checksum(BODY), None], "not an intact archive")],
)
def test_a_bad_file_placed_by_hand_is_reported_and_kept(checksums, cause, server, tmp_path):
    (tmp_path / NAME).write_bytes(BODY[:5000])
    assert f"{tmp_path / NAME}: {cause}" in failure(archive_with(checksums, server), tmp_path)
    assert (tmp_path / NAME).read_bytes() == BODY[:5000]
    assert server.requests == []


def test_a_file_placed_during_the_download_is_kept(server, tmp_path):
    with ThreadPoolExecutor() as pool:
        job = pool.submit(fetch, archive_at(server.add("/a", BODY, stalls=[0])), tmp_path)
        wait_until(lambda: server.requests)
        (tmp_path / NAME).write_bytes(OTHER)
        server.release.set()
    assert job.result().read_bytes() == OTHER


def test_two_fetches_at_once_download_once(server, tmp_path, caplog):
    archive = archive_at(server.add("/a", BODY, stalls=[100_000]))
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(fetch, archive, tmp_path) for _ in range(2)]
        wait_until(lambda: "waiting for another process" in caplog.text)
        server.release.set()
    assert [job.result().read_bytes() for job in jobs] == [BODY, BODY]
    assert len(server.requests) == 1


def test_https_is_tried_before_http(monkeypatch, tmp_path):
    tried = []

    def refuse(mirror, partial):
        tried.append(mirror.url)
        raise resuming.MirrorError("refused")

    monkeypatch.setattr(download, "receive", refuse)
    urls = ["http://127.0.0.1/a", "https://127.0.0.1/c", "https://127.0.0.1/b"]
    failure(archive_at(*urls), tmp_path)
    assert tried == [*urls[1:], urls[0]]
