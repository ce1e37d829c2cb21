import pytest

from ipyrlm.prompt.masking import MASK, Masker

# Put together here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4e5"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("key {} used", "AKIA" + "Q7" * 8),
        ("push {}", "ghp_" + BODY * 3 + "abcdef"),
        ("slack {}.", "xoxb-" + "1234567890-" * 2 + "abcdef0123456789abcd"),
        ("stripe={}", "sk_live_" + BODY * 2 + "abcd"),
        ("llm {}", "sk-" + BODY * 3),
        ("postgres://app:{}@db/shop", "hunter"),
        ("Authorization: Bearer {}", BODY * 2),
        ("GET /?access_token={}&page=2", BODY),
        ('{{"password": "{}"}}', BODY),
        ("SECRET_KEY = '{}'", f"x(f!{BODY}&;)"),
        ('apiKey := "{}"', BODY),
        ('private_key: str = "{}"', BODY),
        ("'password'   => '{}',", BODY),
        ("cookie {} sent", f"eyJ{BODY * 2}.eyJ{BODY}.{BODY}"),
        ("-----BEGIN RSA PRIVATE" + " KEY-----{}\n-----END", f"\n{BODY * 6}\n{BODY}=="),
    ],
)
def test_a_secret_is_masked_and_its_surroundings_kept(around, secret):
    masker = Masker([])
    assert masker.mask(around.format(secret)) == around.format(MASK)
    assert masker.secrets == {secret}


@pytest.mark.parametrize(
    "text",
    [
        "Failed password for root from 203.0.113.9 port 22",
        "commit " + "9f4e" * 10 + " block blk_-6952295868487656571",
        "token = read_token(path2)\npassword=settings.password\ndef f(secret: str): ...",
        "task-1234567890123456789012345 finished",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker([]).mask(text) == text
