import asyncio
import shutil
import ssl
import subprocess

import pytest

from ipyrlm.core.errors import Refused, RlmError
from ipyrlm.effects import web
from pages import site


def fetch(url, private=True):
    async def permit(url):
        pass

    return asyncio.run(web.fetch(url, permit, private=private))


def test_a_page_is_text_under_the_address_that_it_came_from():
    with site() as (url, _):
        page = fetch(f"{url}/to?/notes")
    assert (page.url, page.text) == (f"{url}/notes", "# Notes\n\nThe café's max_size is 8.")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/image", "not text"),
        ("/sheet", "not text"),
        ("/huge", "over 4 MB"),
        ("/loop", "more than 5 times"),
        ("/absent", "404"),
        ("/to?file:///a", "http or https"),
    ],
)
def test_what_cannot_be_read_says_why(path, message):
    with site() as (url, _), pytest.raises(RlmError, match=message):
        fetch(url + path)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_must_be_trusted_and_be_for_the_name(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=localhost"
    name = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*make.split(), *name], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with site(tls=tls) as (url, _):
        named = url.replace("127.0.0.1", "localhost") + "/notes"
        with pytest.raises(RlmError, match="certificate verify failed"):
            fetch(named)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert fetch(named).text.startswith("# Notes")
        with pytest.raises(RlmError, match="mismatch"):
            fetch(f"{url}/notes")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_a_private_address_needs_its_own_grant(host):
    with site() as (url, asked), pytest.raises(Refused, match="web,private"):
        fetch(url.replace("127.0.0.1", host) + "/notes", private=False)
    assert not asked


def test_so_does_a_redirect_to_one(monkeypatch):
    monkeypatch.setattr(web, "is_public", lambda address: address == "127.0.0.1")
    with (
        site() as (public, reached),
        site("127.0.0.2") as (private, asked),
        pytest.raises(Refused, match="web,private"),
    ):
        fetch(f"{public}/to?{private}/notes", private=False)
    assert (len(reached), asked) == (1, [])


def test_which_addresses_are_public():
    hidden = ["::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::", "fe80::1", "224.0.0.1"]
    assert not any(map(web.is_public, [*hidden, "10.0.0.1", "100.64.0.1", "0.0.0.0", "::1"]))
    assert web.is_public("11.0.0.1")
