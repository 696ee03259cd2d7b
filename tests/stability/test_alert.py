import re

import pytest
from apprise.plugins.custom_json import NotifyJSON

from fleettools.core import channels, scrub
from fleettools.rehearsal.sandbox import TOKEN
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
    "shape",
    [
        *("sk-ant-oat01-{}", "X_sk-ant-oat01-{}", "ghp_{}", "hf_{}", "sk_live_{}", "Bearer {}"),
        *("https://me:{}@example.com", "API_KEY={}", "Authorization: Basic {}", "password: {}"),
        *('{{"token": "{}"}}', "--api-token {}"),
    ],
)
def test_what_is_shaped_like_a_token_is_removed(shape):
    redacted = scrub.redact(f"it printed {shape.format('aB3dEf6hIj9kLm2n')} twice")
    assert re.fullmatch(r"it printed .*\(secret\).* twice", redacted)
    assert "aB3" not in redacted


def test_no_token_leaves_or_is_stored(bare_box, webhook):
    bare_box.ok("fleet", "alert", f"it printed {TOKEN} and sk-ant-{'x' * 20}")
    assert webhook.messages == ["it printed (secret) and (secret)"]
    assert bare_box.run("grep", "-rE", f"{TOKEN}|sk-ant", bare_box.config / "jobs").returncode == 1


def test_a_damaged_ledger_does_not_silence_alerts(bare_box, webhook):
    bare_box.ok("fleet", "alert", "first")
    (bare_box.config / "jobs/alerts/ledger.json").write_text("")
    assert "remove it" in bare_box.fails(2, "fleet", "status")
    bare_box.ok("fleet", "alert", "second")
    assert webhook.messages == ["first", "second"]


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


def test_an_alert_that_is_too_long_for_its_service_goes_in_parts(webhook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 500)
    channels.send(webhook.url, "title", "word " * 300)
    assert max(map(len, webhook.messages)) <= 500
    assert "".join(webhook.messages).count("word") == 300
