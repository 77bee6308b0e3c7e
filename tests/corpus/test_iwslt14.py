import hashlib
import io
import re
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ..commands import shared_data
from ..corpora import (
    Terminal,
    alphadm,
    contents,
    error_line,
    lines,
    pack,
    write_lines,
    write_release,
)

TRAIN = [(f"Das ist Satz {i}.", f"It's sentence {i}.") for i in range(50)]
TESTS = [(f"Test {i}", f"It’s R&amp;D, test {i} of very many") for i in range(5)]


@pytest.fixture
def release(tmp_path):
    return write_release(tmp_path / "in/de-en", TRAIN, TESTS)


@pytest.fixture
def server(release, monkeypatch):
    """Serves the archive on loopback, whole and broken off. Yields its address and checksum."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    archive = pack(release).read_bytes()
    replies = {"/whole": archive, "/half": archive[:500]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in replies else 404)
            self.send_header("Content-Length", str(len(archive)))
            self.end_headers()
            self.wfile.write(replies.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{http.server_port}", hashlib.sha256(archive).hexdigest()
        http.shutdown()


def test_the_test_set_is_the_papers_byte_for_byte(release, tmp_path):
    paper = shared_data("iwslt14")
    for xml in (paper / "xml").glob("*.xml"):
        shutil.copyfile(xml, release / xml.name)
    report = alphadm("prepare-iwslt14", pack(release), "--out", tmp_path / "data").out
    for lang in ("de", "en"):
        ours = (tmp_path / f"data/text/test.tok.{lang}").read_bytes()
        assert ours == (paper / f"tok/test.{lang}").read_bytes()
    assert re.search(r"test pairs +6,750 +6,750\nen test tokens +131,141 +131,141", report)


def test_the_papers_rules(tmp_path):
    limits = [
        ("w " * 50, "w " * 50),
        ("w " * 51, "w " * 50),  # too long
        ("w w w", "w w"),
        ("w w w w w", "w w w w w w w w"),  # a ratio of 1.6
        ("", "w"),
        ("zweimal dreimal", "w w"),
        ("zweimal dreimal dreimal", "w w"),
    ]
    release, data = write_release(tmp_path / "de-en", limits + TRAIN, TESTS), tmp_path / "data"
    report = alphadm("prepare-iwslt14", release, "--out", data).out

    train = lines(data / "text/train.tok.en")
    assert train[:4] == ["a title", "what it is about .", "w " * 49 + "w", "w w"]
    # Six pairs are kept before sentence 0, so the 23rd and the 46th are these.
    assert lines(data / "text/valid.tok.en") == [f"it &apos;s sentence {i} ." for i in (16, 39)]
    assert re.search(r"train pairs +54 +153,326", report)
    assert lines(data / "text/test.tok.en") == [
        f"it &apos;s r &amp; amp ; d , test {i} of very many" for i in range(5)
    ]
    words = [line.split()[0] for line in lines(data / "dict.de.txt")]
    assert "dreimal" in words
    assert "zweimal" not in words


def test_archive_folder_and_download_give_the_same_data(release, server, tmp_path):
    address, checksum = server
    origins = [[release], [release.parent], [release.with_suffix(".tgz"), "--sha256", checksum]]
    origins.append(["--url", f"{address}/whole", "--sha256", checksum.upper()])
    for number, origin in enumerate(origins):
        out = tmp_path / str(number)
        done = alphadm("prepare-iwslt14", *origin, "--bpe", "20", "--out", out, stderr=Terminal)
        assert contents(out) == contents(tmp_path / "0")
    assert "downloading" in done.err
    assert len(lines(out / "bpe.codes")) == 1 + 20


@pytest.mark.parametrize(
    ("path", "message"),
    [("whole", "has the SHA-256 {}.*--sha256"), ("half", "after 500 of"), ("none", "404.*--url")],
)
def test_a_bad_download_is_refused(server, tmp_path, path, message):
    address, checksum = server
    told = error_line("prepare-iwslt14", "--url", f"{address}/{path}", "--out", tmp_path / "data")
    assert re.search(message.format(checksum), told)
    assert not (tmp_path / "data").exists()


def test_unpacking_writes_nothing_outside_its_folder(release, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    with tarfile.open(tmp_path / "odd.tar", "w") as tar:
        link = tarfile.TarInfo("de-en")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("../../escaped", str(tmp_path / "absolute"), "de-en/linked"):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        for file in release.iterdir():
            tar.add(file, f"../../{file.name}")
    before = set(tmp_path.rglob("*"))
    alphadm("prepare-iwslt14", tmp_path / "odd.tar", "--out", tmp_path / "data")
    made = set(tmp_path.rglob("*")) - before
    assert {path.relative_to(tmp_path).parts[0] for path in made} == {"data"}


def test_a_damaged_release_is_refused(release, tmp_path):
    def told(origin):
        return error_line("prepare-iwslt14", origin, "--out", tmp_path / "data")

    archive = pack(release)
    whole = archive.read_bytes()
    for damaged in (whole[:600], whole[:-8] + bytes(8), b"<html>"):
        archive.write_bytes(damaged)
        assert "de-en.tgz is damaged" in told(archive)
    assert "does not exist" in told(tmp_path / "nowhere")
    write_lines(release / "IWSLT14.TED.tst2012.de-en.de.xml", ['<seg id="1"> cut'])
    assert "tst2012.de-en.de.xml, line 1" in told(release)
    write_lines(release / "train.tags.de-en.en", ["one"])
    assert "has 52 sentences, and train.tags.de-en.en has 1" in told(release)
    (release / "train.tags.de-en.de").unlink()
    assert "lacks 1 of the release's 12 files, such as train.tags.de-en.de" in told(release)
