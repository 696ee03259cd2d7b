import re

import pytest

from tests.support import mac
from tests.support.webhook import Webhook


def test_with_nothing_configured_it_goes_to_the_top_of_status_until_dismissed(bare_box):
    bare_box.ok("fleet", "alert", "- the build needs you")
    assert re.match(r"ALERT \d+s ago: - the build needs you\n", bare_box.ok("fleet", "status"))
    bare_box.ok("fleet", "alert", "--dismiss")
    assert "ALERT" not in bare_box.ok("fleet", "status")


def test_a_macs_desktop_gets_the_text_as_an_argument_and_not_as_script(bare_box):
    mac.set_memory(bare_box)
    mac.program(bare_box.bin, "osascript", 'printf "%s\\n" "$@" > "$HOME/shown"')
    bare_box.ok("fleet", "alert", text := '" & (do shell script "id") & "')
    *script, _, last = (bare_box.home / "shown").read_text().splitlines()
    assert (last, "shell script" in str(script)) == (text, False)


def test_a_failed_send_is_retried_in_order_and_only_where_it_failed(bare_box, webhook):
    with Webhook() as steady:
        bare_box.set("alerts.urls", f'["{webhook.url}", "{steady.url}"]')
        webhook.status = 500
        for text in ("first", "second", "first"):
            assert "tried again" in bare_box.fails(2, "fleet", "alert", text)
        assert "2 alerts not sent" in bare_box.ok("fleet", "status")
        webhook.status = 200
        bare_box.ok("host-headroom")
        for _ in range(2):
            bare_box.ok("fleet-stability")
        assert webhook.messages == steady.messages == ["first", "second"]


@pytest.mark.parametrize(
    "secret",
    [
        "sk-ant-oat01-" + "aB3_" * 10,
        "ghp_" + "a1" * 18,
        "fake-token-for-rehearsals",
        "Bearer abcdefghijklmnop",
        "https://me:hunter22@example.com",
        "API_KEY=hunter22",
    ],
)
def test_no_token_leaves_or_is_stored(bare_box, webhook, secret):
    bare_box.ok("fleet", "alert", f"it printed {secret} twice")
    telling = re.search(r"hunter22|\S{16}$", secret.replace("@", " "))[0]
    assert "(secret)" in webhook.messages[0]
    assert telling not in webhook.messages[0]
    assert bare_box.run("grep", "-rF", "--", telling, bare_box.config / "jobs").returncode == 1


def test_text_mentions_nobody_and_holds_no_markup(bare_box, webhook):
    text = "<!channel> @everyone <@U1> #ops [x](http://e.test) *b* `c` _i_ &lt; ~s~ max_sessions"
    bare_box.ok("fleet", "alert", text)
    (sent,) = webhook.messages
    assert not set(sent.removesuffix("max_sessions")) & set("<>@#[]*`_&~")
    assert sent.endswith("max_sessions")


def test_a_url_is_checked_when_set_and_never_shown_unasked(bare_box, webhook):
    assert "json://" in bare_box.fails(64, "fleet", "config", "alerts.urls", "http://127.0.0.1/x")
    webhook.status = 500
    said = bare_box.fails(2, "fleet", "alert", "hello") + bare_box.ok("fleet", "config")
    assert "hook-secret" not in said + bare_box.ok("fleet", "config", "--json")
    assert bare_box.run("grep", "-r", "hook-secret", bare_box.config / "jobs").returncode == 1
    assert webhook.url in bare_box.ok("fleet", "config", "alerts.urls")
