"""The stand-in for GitHub, held to GitHub's published description of its API."""

import shutil

import pytest

from fleettools.rehearsal.github import server
from tests.support.github import description


class GitHub(server.GitHub):
    def __init__(self, box):
        if not shutil.which("gh"):
            pytest.skip("for lack of gh")
        super().__init__(box)

    def check_request(self, route, query, body):
        description.check_request(route, query, body)

    def reply(self, route, status, given):
        return description.reply(route, status, given)

    def __exit__(self, *details):
        super().__exit__(*details)
        assert not self.faults, self.faults[0]
