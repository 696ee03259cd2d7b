import json
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme

from tests.hosts.network import Network, need
from tests.support.box import until
from tests.support.dummies import Dummy

CHECK, RENEW = ("fleet", "hosts", "check"), ("fleet", "hosts", "renew")


def fence(machine, session, verb, item="A"):
    return machine.run("row-fence", verb, "--board", "b", "--item", item, "--json", env=session.env)


def answers(machine):
    until(lambda: machine.run(*CHECK).returncode == 0, 90)


@pytest.fixture
def network():
    need("ip", "unshare", "nsenter", "etcd")
    with Network(3) as made:
        for each in made.machines:
            each.set("boards.known", "b")
        yield made


def test_claims_raced_through_a_partition_and_the_loss_of_a_member_never_give_two_owners(network):
    machines = network.machines
    urls = [each.serve_etcd(machines) for each in machines]
    for at, each in enumerate(machines):
        each.configure(etcd=urls[at:] + urls[:at], lease="10m")
        answers(each)
    sessions = [(machine, Dummy(machine)) for machine in machines for _ in range(2)]
    winners, codes = defaultdict(set), defaultdict(list)

    def race(name, fault=None):
        """Each session tries for one slug and one item. The fault strikes as they do."""

        def claim(machine, session):
            slug = machine.run("operator-here", name, env=session.env).returncode
            item = fence(machine, session, "assign", name).returncode
            for what, code in ((f"slug {name}", slug), (f"item {name}", item)):
                codes[what, machine.name].append(code)
                winners[what] |= {session.sid} if code == 0 else set()

        with ThreadPoolExecutor(len(sessions)) as pool:
            claims = [pool.submit(claim, *each) for each in sessions]
            if fault:
                until(lambda: any(name in what for what, _ in list(codes)), 90)
                fault()
            [each.result() for each in claims]

    race("calm")
    race("splitting", lambda: network.cut_off(machines[0]))
    answers(machines[1])
    race("split")
    assert codes["slug split", "host1"] == codes["item split", "host1"] == [5, 5]
    network.join(machines[0])
    answers(machines[0])
    race("dying", machines[2].etcd.kill)
    answers(machines[2])
    race("two-left")
    assert all(len(sids) <= 1 for sids in winners.values()), winners
    assert {code for some in codes.values() for code in some} <= {0, 5, 9}
    # A claim that got no answer may have gone through, so the owner is asked for.
    with ThreadPoolExecutor(3) as pool:
        for name in ("calm", "splitting", "split", "dying", "two-left"):
            asked = pool.map(lambda x: x[0].run("slug-owner", name, env=x[1].env), sessions)  # noqa: B023
            mine = {
                x.sid for (_, x), done in zip(sessions, asked, strict=True) if not done.returncode
            }
            assert winners[f"slug {name}"] <= mine
            assert len(mine) == 1
    assert all(winners[f"item {name}"] for name in ("calm", "split", "two-left"))


def test_a_holder_that_is_cut_off_past_its_lease_is_refused_and_local_tools_go_on(network):
    cut, other, server = network.machines
    url = server.serve_etcd([server])
    holder, rival = Dummy(cut, messagingSocketPath="unused"), Dummy(other)
    cut.ok("operator-here", "one", env=holder.env)
    first = json.loads(fence(cut, holder, "assign").stdout)["generation"]
    fence(cut, holder, "assign", "B")
    for each in (cut, other):
        each.configure(etcd=url, lease="10m")
        answers(each)
    assert "fleet hosts renew" in cut.fails(5, "slug-owner", "one", env=holder.env)
    assert len(cut.json(*RENEW)["moved"]) == 3
    assert "RENEW 0 renewed, 3 moved" in cut.log("hosts")
    assert json.loads(fence(cut, holder, "gate").stdout)["generation"] == first
    assert "renews its lease" in other.fails(1, "start-operator", "one")
    assert fence(other, rival, "assign").returncode == 9

    cut.configure(etcd=url, lease="2s")
    assert cut.json(*RENEW)["renewed"] == 3
    network.cut_off(cut)
    taken = until(lambda: (done := fence(other, rival, "assign")).returncode == 0 and done)
    assert json.loads(taken.stdout)["generation"] > first
    assert fence(cut, holder, "gate").returncode == 5
    cut.ok("session-cap", "check")
    cut.ok("nudge", "--in", "9h", "later", env=holder.env)
    assert "tmux pane" in cut.fails(1, "session-exit", "one")

    network.join(cut)
    cut.configure(etcd=url, lease="10m")
    answers(cut)
    assert "ran out" in cut.fails(5, "slug-owner", "one", env=holder.env)
    assert cut.json(*RENEW)["renewed"] == 1, "its slug, which nobody took"
    assert "stale" in fence(cut, holder, "gate").stdout
    assert "ran out" in fence(cut, holder, "gate", "B").stdout
    fence(cut, holder, "assign", "B")
    assert fence(cut, holder, "gate", "B").returncode == 0
    other.fails(9, "operator-here", "one", env=rival.env)
    other.ok("operator-here", "one", "--supersede", env=rival.env)
    cut.fails(9, "slug-owner", "one", env=holder.env)
    assert "now belongs to" in fence(cut, holder, "gate", "B").stdout
    cut.fails(1, "fleet", "task", "done", "one", env=holder.env)
    assert [cut.json(*RENEW)["lost"] for _ in range(2)] == [["one (slugs)"], []]


def test_an_editor_that_stalls_past_its_turn_overwrites_nothing(network):
    stalled, _, server = network.machines
    stalled.configure(etcd=server.serve_etcd([server]))
    answers(stalled)
    code = """if True:
        from fleettools.core.etcd import Etcd
        from fleettools.records import lease, shared_lease
        store, etcd = lease.store_for("slugs/one"), Etcd(lease.sharing())
        try:
            with store.edit() as book:
                book.grant("one", "stalled")
                etcd.transact([etcd.delete(shared_lease.TURNS + "slugs/one")])  # as time would
                with store.edit() as later:
                    later.grant("one", "prompt")
        finally:
            print(store.read().leases["one"].holder)
    """
    done = stalled.run(sys.executable, "-c", code)
    assert done.stdout == "prompt\n"
    assert "nothing was written" in done.stderr


def test_it_speaks_tls_logs_in_and_shares_the_claim_and_the_reservations(network):
    one, two, server = network.machines
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := str(server.root / "ca.pem"))
    authority.issue_cert(server.address).private_key_and_cert_chain_pem.write_to_path(
        pem := str(server.root / "pem")
    )
    url = server.serve_etcd(
        [server], "--cert-file", pem, "--key-file", pem, "--bcrypt-cost", "4", scheme="https"
    )
    control = ("etcdctl", "--endpoints", url, "--cacert", ca)
    direct = {"NO_PROXY": server.address}
    until(
        lambda: not server.run(*control, "user", "add", "root:open-sesame", env=direct).returncode
    )
    server.ok(*control, "auth", "enable", env=direct)
    one.configure(etcd=url)
    assert "certificate" in one.fails(2, *CHECK)
    one.configure(etcd=url.replace("https", "http"), etcd_user="root")
    assert "without TLS" in one.fails(2, *CHECK)
    for each, password in ((one, "guess"), (two, "open-sesame\r\n"), (one, "open-sesame")):
        each.configure(etcd=url, etcd_ca=ca, etcd_user="root")
        (each.config / "fleet-etcd-password").write_text(password)
        assert password.strip() not in each.fails(2 * (password == "guess"), *CHECK)

    def python(machine, code):
        given = (
            "from fleettools.github.red_main import record\nfrom fleettools.records import lease\n"
        )
        return machine.run(sys.executable, "-c", given + code)

    assert python(one, "record.claim('a/b', 'fixer')").returncode == 0
    assert "held by fixer" in python(two, "record.claim('a/b', 'other')").stderr
    for each in (one, two):
        for name in ("a", "b"):
            each.ok("ccswitch", "mint", name, "--stdin", stdin=f"fake-token-of-{name}")
        del each.env["CLAUDE_CODE_OAUTH_TOKEN"]
    place = (
        "ccswitch",
        "exec",
        "--",
        "sh",
        "-c",
        "readlink $CLAUDE_CONFIG_DIR || echo $CLAUDE_CONFIG_DIR",
    )
    assert {Path(each.ok(*place)).name for each in (one, two)} == {"a", "b"}
    server.etcd.kill()
    assert "on this machine alone" in one.fails(0, *place)
