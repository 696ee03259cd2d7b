"""The console scripts. Each loads only its own code, and no failure to load exits 1."""

import gc
import os
import sys

TOOLS: dict[str, str] = {}


class Tool:
    def __init__(self, name: str, location: str, *, ownership: bool = False) -> None:
        self.name = name
        # "Stop writing" and "could not tell" need opposite repairs, and have codes of their own.
        self._codes = {1: 9, 2: 5} if ownership else {}
        TOOLS[name] = location

    def __call__(self) -> None:
        # Collecting while modules load, and tearing them down again, is a sixth of a short run.
        gc.disable()
        try:
            from fleettools.core import command

            entry = command.load(TOOLS[self.name])
            gc.freeze()
            gc.enable()
            code = command.run(entry, self.name, sys.argv[1:])
        except KeyboardInterrupt:
            code = 130
        except Exception as error:
            code = _broken(f"{self.name} is not installed properly: {error!r}")
        for stream in (sys.stdout, sys.stderr):
            try:  # noqa: SIM105 - nothing may be imported here that could fail to load
                stream.flush()
            except (OSError, AttributeError):
                pass
        os._exit(self._codes.get(code, code))


def _broken(reason: str) -> int:
    if "--json" in sys.argv:
        import json

        print(json.dumps({"verdict": "could-not-look", "reason": reason}))
    else:
        print(f"COULD NOT LOOK {reason}", file=sys.stderr)
    return 2


find_pane = Tool("find-pane", "fleettools.sessions.identity:find_pane")
drive_gate = Tool("drive-gate", "fleettools.nudge.gate_cli:drive_gate")
ccswitch = Tool("ccswitch", "fleettools.ccswitch.cli:ccswitch")
doctrine_pull = Tool("doctrine-pull", "fleettools.doctrine.pull:doctrine_pull")
fleet = Tool("fleet", "fleettools.menu:fleet")
fleet_bake = Tool("fleet-bake", "fleettools.systems.bake:fleet_bake")
fleet_controls = Tool("fleet-controls", "fleettools.systems.controls:fleet_controls")
fleet_deploy = Tool("fleet-deploy", "fleettools.doctrine.deploy:fleet_deploy")
fleet_e2e = Tool("fleet-e2e", "fleettools.rehearsal.e2e:fleet_e2e")
fleet_stability = Tool("fleet-stability", "fleettools.stability.run:fleet_stability")
host_headroom = Tool("host-headroom", "fleettools.session_cap.headroom:host_headroom")
lane_scratch = Tool("lane-scratch", "fleettools.lane_scratch.cli:lane_scratch")
loop_doctor = Tool("loop-doctor", "fleettools.install.doctor:loop_doctor")
msg = Tool("msg", "fleettools.sessions.msg:msg")
nudge = Tool("nudge", "fleettools.nudge.cli:nudge")
operator_here = Tool("operator-here", "fleettools.slug_owner.bind:operator_here", ownership=True)
row_fence = Tool("row-fence", "fleettools.slug_owner.fence:row_fence", ownership=True)
self_compact = Tool("self-compact", "fleettools.nudge.self_compact:self_compact")
session_cap = Tool("session-cap", "fleettools.session_cap.cli:session_cap")
session_exit = Tool("session-exit", "fleettools.sessions.exit:session_exit")
session_id = Tool("session-id", "fleettools.sessions.identity:session_id")
session_pulse = Tool("session-pulse", "fleettools.sessions.pulse:session_pulse")
session_resume = Tool("session-resume", "fleettools.sessions.resume:session_resume")
slug_owner = Tool("slug-owner", "fleettools.slug_owner.judge:slug_owner", ownership=True)
spawn_pair = Tool("spawn-pair", "fleettools.spawn.roles:spawn_pair")
start_architect = Tool("start-architect", "fleettools.spawn.roles:start_architect")
start_operator = Tool("start-operator", "fleettools.spawn.operator:start_operator")
watcher_doctor = Tool("watcher-doctor", "fleettools.nudge.doctor:watcher_doctor")
