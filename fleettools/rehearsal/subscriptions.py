"""The stand-in's subscriptions: a meter for each token, and the endpoints that sign in to them."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]
_HEADERS = {"five_hour": "5h", "seven_day": "7d"}


@dataclass
class Subscription:
    """Set `used` as you like. At 1 or more in any window, its requests are refused."""

    name: str
    used: dict[str, float] = field(default_factory=lambda: {"five_hour": 0.1, "seven_day": 0.1})
    revoked: bool = False
    began: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    usage_reads: int = 0
    model_calls: int = 0

    @property
    def token(self) -> str:
        return f"sk-ant-oat01-fake-{self.id}"

    def resets_at(self, window: str) -> int:
        return int(self.began) + (3 * 3600 if window == "five_hour" else 4 * 86400)

    def wall(self, model: str) -> str | None:
        applies = (w for w in self.used if w in _HEADERS or w.rpartition("_")[2] in model)
        return next((window for window in applies if self.used[window] >= 1), None)

    def headers(self, model: str) -> dict[str, str]:
        wall = self.wall(model)
        windows = {name: (used, self.resets_at(name)) for name, used in self.used.items()}
        return limit_headers(windows, wall)

    def answer(self, route: str) -> Json | None:
        if route == "/api/oauth/profile":
            organization = {"uuid": self.id, "organization_type": "claude_max"}
            return {
                "account": {"uuid": self.id, "email": self._email},
                "organization": organization,
            }
        if route == "/api/oauth/usage":
            self.usage_reads += 1
            return {
                window: {"utilization": round(100 * used), "resets_at": self._iso(window)}
                for window, used in self.used.items()
            }
        return None

    def grant(self) -> Json:
        """What signing in returns. The code to paste is the subscription's name, then `#x`."""
        return {
            "access_token": self.token,
            "refresh_token": f"fake-refresh-{self.id}",
            "expires_in": 86400,
            "scope": "user:inference user:profile",
            "account": {"uuid": self.id, "email_address": self._email},
            "organization": {"uuid": self.id},
        }

    @property
    def _email(self) -> str:
        return f"{self.name}@example.com"

    def _iso(self, window: str) -> str:
        return datetime.fromtimestamp(self.resets_at(window), UTC).isoformat()


def limit_headers(windows: dict[str, tuple[float, int]], wall: str | None) -> dict[str, str]:
    """`windows` has the use and the reset time of each, and `wall` names one that refuses."""
    claim = wall or "five_hour"
    fields = {
        "status": "rejected" if wall else "allowed",
        "reset": str(windows[claim][1]),
        "representative-claim": claim,
        "overage-status": "rejected",
        "overage-disabled-reason": "org_level_disabled",
    }
    for window, (used, resets_at) in windows.items():
        if short := _HEADERS.get(window):
            fields[f"{short}-status"] = "rejected" if used >= 1 else "allowed"
            fields[f"{short}-utilization"] = str(used)
            fields[f"{short}-reset"] = str(resets_at)
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()}
