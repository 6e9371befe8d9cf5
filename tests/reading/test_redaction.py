"""Programs quote secrets whole, in part, and in other spellings."""

import pytest

from fleettree.objects.redaction import hide_secrets

URL = "postgres://shop:Tr0ub4dor-and-3@db.internal:5432/orders"
CONFIG = "route:\n  receiver: default\n  token: xoxb-1234-abcd\n  passphrase: marmalade\n"


@pytest.mark.parametrize(
    ("secret", "message", "shown"),
    [
        ("hunter2", "wrong password hunter2 for shop", "wrong password (secret) for shop"),
        ("hunter2", "got aHVudGVyMg==", "got (secret)"),
        ("aHVudGVyMg==", "got hunter2", "got (secret)"),
        ("abc1", "got abc1.", "got (secret)."),
        ("42", "the check finds '42', not '1'", "the check finds '(secret)', not '1'"),
        (URL, "bad login Tr0ub4dor-and-3 refused", "bad login (secret) refused"),
        (URL, "cannot unmarshal !!str `pos...` into int", "cannot unmarshal !!str `(secret)...` into int"),
        ("correcthorsebattery", "near correctho", "near (secret)"),
        (CONFIG, "invalid token xoxb-1234", "invalid token (secret)"),
        (CONFIG, 'unknown word "marmalade"', 'unknown word "(secret)"'),
    ],
)
def test_no_telling_part_of_a_secret_is_left(secret, message, shown):
    assert hide_secrets(message, [secret], set()) == shown


@pytest.mark.parametrize(
    ("secret", "message"),
    [(CONFIG, "the default receiver isn't ready, and won't be"), (URL, "Deployment orders is not ready")],
)
def test_ordinary_words_and_public_names_are_left(secret, message):
    assert hide_secrets(message, [secret], {"orders"}) == message
