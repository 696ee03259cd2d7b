"""How much trouble a reading of memory means. Every threshold is here, and all of it is pure."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from fleettools.core.words import size
from fleettools.records.host import Level, Memory, Sample

GB = 1 / 64
"""Sizes are shares of the machine's memory, written as they are at 64 GB."""

PRESSURE_CLAUDE = 40 * GB
MAC_PRESSURE_SWAP = 2 * GB
MAC_PRESSURE_COMPRESSOR = 0.25
MAC_DANGER_SWAP = 16 * GB
MAC_DANGER_COMPRESSOR = 0.5
MAC_DANGER_FREE = 1 * GB
LINUX_PRESSURE_AVAILABLE = 8 * GB
LINUX_PRESSURE_STALL_SOME = 10
LINUX_DANGER_AVAILABLE = 3 * GB
LINUX_DANGER_STALL_FULL_WHEN_SHORT = 10
LINUX_DANGER_STALL_FULL = 40

TREND_OVER = 6 * 3600
TREND_NEEDS = 600
HORIZON_HOURS = 168


def judge(memory: Memory, claude: int = 0) -> tuple[Level, list[str]]:
    """The level, and the reasons for it. `claude` can mean pressure but never danger."""
    danger, pressure = _linux(memory) if memory.compressor is None else _mac(memory)
    if danger:
        return Level.DANGER, danger
    pressure += _over("Claude", claude, PRESSURE_CLAUDE * memory.total)
    return (Level.PRESSURE if pressure else Level.OK), pressure


def _mac(memory: Memory) -> tuple[list[str], list[str]]:
    """Few free pages are normal, and inactive pages are no reserve: neither counts alone."""
    total, compressor = memory.total, memory.compressor or 0
    signs = [
        *_over("compressor", compressor, MAC_DANGER_COMPRESSOR * total, or_at=True),
        *_over("swap", memory.swap, MAC_DANGER_SWAP * total, or_at=True),
        *_under("free", memory.free, MAC_DANGER_FREE * total),
    ]
    pressure = [
        *_over("compressor", compressor, MAC_PRESSURE_COMPRESSOR * total),
        *_over("swap", memory.swap, MAC_PRESSURE_SWAP * total),
    ]
    return (signs if len(signs) >= 2 else []), pressure


def _linux(memory: Memory) -> tuple[list[str], list[str]]:
    """Swap in use says little here: idle pages stay in it long after the need has passed."""
    short = _under("available", memory.free, LINUX_PRESSURE_AVAILABLE * memory.total)
    full = LINUX_DANGER_STALL_FULL_WHEN_SHORT if short else LINUX_DANGER_STALL_FULL
    danger = _under("available", memory.free, LINUX_DANGER_AVAILABLE * memory.total)
    danger += _stalled("all", memory.stall_full, full)
    return danger, short + _stalled("some", memory.stall_some, LINUX_PRESSURE_STALL_SOME)


def _over(name: str, value: int, limit: float, *, or_at: bool = False) -> list[str]:
    passed = value >= limit if or_at else value > limit
    return [f"{name} {size(value)} (limit {size(limit)})"] if passed else []


def _under(name: str, value: int, floor: float) -> list[str]:
    return [f"{name} {size(value)} (floor {size(floor)})"] if value <= floor else []


def _stalled(who: str, percent: float | None, limit: float) -> list[str]:
    if percent is None or percent < limit:
        return []
    return [f"{who} tasks stalled on memory {percent:.0f}% of the time (limit {limit}%)"]


def hours_to_danger(samples: Sequence[Sample]) -> float | None:
    """On a straight line through the last hours. None with no trend, or none within a week."""
    now = samples[-1]
    if judge(now.memory)[0] is Level.DANGER:
        return 0
    recent = [sample for sample in samples if now.at - sample.at <= TREND_OVER]
    if len(recent) < 3 or now.at - recent[0].at < TREND_NEEDS:
        return None
    from statistics import linear_regression

    hours = [(sample.at - now.at) / 3600 for sample in recent]
    sizes = ["free", "swap", *([] if now.memory.compressor is None else ["compressor"])]
    slopes = {
        name: linear_regression(hours, [getattr(s.memory, name) or 0 for s in recent]).slope
        for name in sizes
    }
    ahead = 0.05
    while ahead <= HORIZON_HOURS:
        then = {k: int(getattr(now.memory, k) + slope * ahead) for k, slope in slopes.items()}
        if judge(msgspec.structs.replace(now.memory, **then))[0] is Level.DANGER:
            return round(ahead, 1)
        ahead *= 1.02
    return None
