"""Machines of the test's own making: network namespaces on a bridge, each with a sandbox.

The bridge is in a namespace too, so that nothing of this machine's own network is touched.
"""

import ctypes
import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from fleettools.rehearsal.stand_in import StandIn
from tests.support import mac
from tests.support.box import Box, until

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")


def need(*programs):
    lacking = [name for name in programs if not (SSHD if name == "sshd" else shutil.which(name))]
    if (
        "ip" in programs
        and not lacking
        and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode
    ):
        lacking = ["the privilege to make a network namespace"]
    if lacking:
        pytest.skip(f"for lack of {', '.join(lacking)}")


class Machine(Box):
    """All that it runs is inside its namespace, which ends with the last process in it."""

    def __init__(self, number):
        super().__init__()
        self.name, self.address = f"host{number}", f"10.99.0.{number}"
        self.holder = super().spawn("unshare", "--net", "sleep", "infinity").pid
        own = os.readlink("/proc/self/ns/net")
        until(lambda: os.readlink(f"/proc/{self.holder}/ns/net") != own)
        self.enter = (shutil.which("nsenter"), f"--net=/proc/{self.holder}/ns/net")
        self.ok("ip", "link", "set", "lo", "up")

    def run(self, *command, **options):
        return super().run(*self.enter, *command, **options)

    def spawn(self, *command, env=None):
        return super().spawn(*self.enter, *command, env=env)

    def configure(self, **values):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in values.items())
        text = (self.config / "fleet.toml").read_text().partition("[hosts]")[0]
        (self.config / "fleet.toml").write_text(f"{text}[hosts]\n{''.join(lines)}")

    def serve_api_inside(self):
        """The stand-in listens again, on the loopback that this machine's sessions have."""
        made = []

        def listen():
            with open(f"/proc/{self.holder}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            made.append(StandIn())

        (thread := threading.Thread(target=listen)).start()
        thread.join()
        self.api.close()
        self.api = made[0]
        self.env |= {"ANTHROPIC_BASE_URL": self.api.url, "HTTPS_PROXY": self.api.url}

    def serve_ssh(self, client):
        """It lets `client` in, to this sandbox. No file of the real user's is read."""
        key, host_key = client.root / "key", self.root / "host-key"
        for path in (key, host_key):
            if not path.exists():
                self.ok("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        (self.root / "sshd_config").write_text(
            f"""
            HostKey {host_key}
            AuthorizedKeysFile {key}.pub
            ListenAddress {self.address}
            SetEnv {variables}
            AcceptEnv *_TOKEN *_KEY
            PidFile none
            StrictModes no
            UsePAM yes
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            """
        )
        Path("/run/sshd").mkdir(
            exist_ok=True
        )  # its own empty jail, which it will not start without
        self.sshd = self.spawn(SSHD, "-D", "-e", "-f", self.root / "sshd_config")
        self.servers.callback(
            self.sshd.kill
        )  # its title has overwritten the HOME that marks it ours
        assert "listening" in self.sshd.stdout.readline()
        with (client.root / "ssh_config").open("a") as config:
            config.write(
                f"""
                Host {self.name}
                HostName {self.address}
                IdentityFile {key}
                IdentitiesOnly yes
                UserKnownHostsFile {client.root}/known_hosts
                StrictHostKeyChecking accept-new
                LogLevel ERROR
                KexAlgorithms curve25519-sha256
                SendEnv *_TOKEN *_KEY
                """
            )
        # ssh finds its settings by the user, and not by HOME.
        mac.program(
            client.bin, "ssh", f'exec {shutil.which("ssh")} -F {client.root}/ssh_config "$@"'
        )

    def serve_etcd(self, members, *more, scheme="http"):
        cluster = ",".join(f"{each.name}=http://{each.address}:2380" for each in members)
        own, peers = f"{scheme}://{self.address}:2379", f"http://{self.address}:2380"
        options = (
            f"--name {self.name} --data-dir {self.root}/etcd --initial-cluster {cluster}"
            f" --listen-client-urls {own} --advertise-client-urls {own}"
            f" --listen-peer-urls {peers} --initial-advertise-peer-urls {peers}"
            f" --logger zap --log-outputs {self.root}/etcd.log"
        )
        self.etcd = self.spawn(
            shutil.which("etcd"), *options.split(), *more, env={"NO_PROXY": self.address}
        )
        return own


class Network(ExitStack):
    def __init__(self, size):
        super().__init__()
        self._size = size

    def __enter__(self):
        self.switch = self.enter_context(Machine(0))
        self.switch.ok("sh", "-c", "ip link add switch type bridge && ip link set switch up")
        self.machines = [self.enter_context(Machine(n)) for n in range(1, self._size + 1)]
        for each in self.machines:
            wire = f"ip link add {each.name} type veth peer name eth0 netns {each.holder}"
            self.switch.ok("sh", "-c", f"{wire} && ip link set {each.name} master switch up")
            each.ok("sh", "-c", f"ip address add {each.address}/24 dev eth0 && ip link set eth0 up")
            each.cap(50)
        return self

    def cut_off(self, machine):
        """Its packets vanish, and nobody is told."""
        self.switch.ok("ip", "link", "set", machine.name, "nomaster")

    def join(self, machine):
        self.switch.ok("ip", "link", "set", machine.name, "master", "switch")
