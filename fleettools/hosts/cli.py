"""`fleet hosts`."""

from __future__ import annotations

import msgspec

from fleettools.core import alerts, words
from fleettools.core.command import command, group
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import hosts as others
from fleettools.records import lease

TOOL = "hosts"


@command(example="fleet hosts check")
def check() -> Answer:
    """Say whether each machine of hosts.ssh answers, and whether etcd does."""
    found = [host for host, _ in others.ask_all("sessions", "fleet", "status")]
    lines, problems = [*map(str, found)], [f"at {host}" for host in found if host.problem]
    try:
        lease.store_for(lease.RED_MAIN).read()
        lines.append(
            "etcd answers"
            if lease.sharing()
            else "there is no etcd, so ownership is this machine's alone"
        )
    except CouldNotLook as error:
        problems.append(str(error))
    return Answer.headed(f"{words.count(len(found), 'other host')}", lines, problems, hosts=found)


@command(example="fleet hosts renew")
def renew() -> Answer:
    """Renew this machine's leases on etcd, and move its local ones there, as a job does."""
    from fleettools.hosts.keeper import Keeper

    try:
        with logged(TOOL, "RENEW"):
            if not (wanted := lease.sharing()):
                raise Refused("hosts.etcd is not set")
            done = Keeper(wanted).run()
    except CouldNotLook as error:
        line = alerts.line(f"This machine's leases cannot be renewed; {error}")
        alerts.report({TOOL: [Finding("", line, after=120)]})
        error.notes += alerts.send()
        raise
    summary = (
        f"{done.renewed} renewed, {len(done.moved)} moved to etcd, {len(done.lost)} held elsewhere"
    )
    log(TOOL, f"RENEW {summary}")
    lost = [f"{each} was this machine's, and another holds it in etcd" for each in done.lost]
    alerts.report({TOOL: []})
    alerts.notify(*map(alerts.line, lost))
    answer = Answer.headed(summary, lost, done.problems, **msgspec.structs.asdict(done))
    answer.notes += alerts.send()
    return answer


hosts = group(
    "hosts", "Check the other machines, and keep this one's leases on etcd.", check, renew
)
