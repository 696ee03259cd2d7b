"""`fleet`: its subcommands, loaded on demand, and the help that lists every tool by task."""

from __future__ import annotations

import click

from fleettools.cli import TOOLS
from fleettools.core import command

SUBCOMMANDS = {
    "alert": "fleettools.stability.alert:alert",
    "attach": "fleettools.sessions.attach:attach",
    "blocked": "fleettools.decisions.cli:blocked",
    "board": "fleettools.boards.cli:board",
    "completion": "fleettools.install.completion:completion",
    "config": "fleettools.install.config:config",
    "contact-check": "fleettools.nudge.quota:contact_check",
    "ctx": "fleettools.sessions.reading:ctx",
    "decide": "fleettools.decisions.decide:decide",
    "demo": "fleettools.rehearsal.demo:demo",
    "diff": "fleettools.tasks.finish:diff",
    "down": "fleettools.install.down:down",
    "finish": "fleettools.tasks.finish:finish",
    "freeze": "fleettools.stability.freeze:freeze",
    "github": "fleettools.github.cli:github",
    "hosts": "fleettools.hosts.cli:hosts",
    "job": "fleettools.install.job:job",
    "keep-alive": "fleettools.nudge.quota:keep_alive",
    "last": "fleettools.sessions.reading:last",
    "puller": "fleettools.decisions.puller:puller",
    "queue": "fleettools.queues.cli:queue",
    "rebuild": "fleettools.recovery.rebuild:rebuild",
    "restart": "fleettools.doctrine.deploy:restart",
    "restore": "fleettools.sessions.restore:restore",
    "shell-init": "fleettools.ccswitch.shell_init:shell_init",
    "soak": "fleettools.rehearsal.soak.cli:soak",
    "status": "fleettools.sessions.status:status",
    "supervise": "fleettools.tasks.supervisor.sweep:supervise",
    "sync": "fleettools.recovery.sync:sync",
    "systems": "fleettools.systems.cli:systems",
    "task": "fleettools.tasks.cli:task",
    "thaw": "fleettools.stability.freeze:thaw",
    "top": "fleettools.dashboards.cli:top",
    "up": "fleettools.install.up:up",
    "wait": "fleettools.sessions.wait:wait",
    "web": "fleettools.dashboards.cli:web",
    "write-guard": "fleettools.lane_scratch.write_guard:write_guard",
}

BY_TASK = {
    "Every day": "status top web start-operator msg attach last wait",
    "Ending and resuming": "session-exit session-resume restore restart finish",
    "Tasks that finish": "task supervise queue github board sync rebuild",
    "Questions": "blocked decide puller",
    "Sharing out work": "spawn-pair start-architect diff slug-owner operator-here row-fence",
    "Guards and doctrine": "lane-scratch write-guard doctrine-pull loop-doctor fleet-deploy",
    "Keeping work moving": "nudge drive-gate self-compact watcher-doctor contact-check keep-alive",
    "Memory and alerts": "host-headroom session-cap fleet-stability alert freeze thaw",
    "Is it all alive": "systems fleet-bake fleet-controls",
    "Accounts": "ccswitch shell-init",
    "For scripts": "session-pulse session-id find-pane ctx job",
    "Setting up": "up down config hosts completion demo fleet-e2e soak",
}


class ByTask(command.Menu):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in TOOLS and not ctx.resilient_parsing:
            ctx.fail(f"{cmd_name} is a command of its own: run it without `fleet`.")
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in BY_TASK.items():
            with formatter.section(heading):
                formatter.write_dl([_row(name) for name in names.split()])


def _row(name: str) -> tuple[str, str]:
    summary = command.load((SUBCOMMANDS | TOOLS)[name]).get_short_help_str(160)
    return (name if name in TOOLS else f"fleet {name}").ljust(19), summary


fleet = ByTask(
    "fleet",
    "Keep a fleet of Claude Code sessions in tmux alive.\n\n"
    "Every tool exits 0 for ok, 1 for refused and 2 for could not look, and takes --json.",
    example="fleet status",
    **SUBCOMMANDS,
)
click.version_option(package_name="fleettools", message="fleettools %(version)s")(fleet)
