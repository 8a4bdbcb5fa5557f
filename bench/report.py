"""The results as Markdown."""

import statistics
from dataclasses import dataclass, field

from contestants import Round
from workloads import VIPS, Workload


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= length:
            return f"{three_digits(seconds / length)} {unit}"
    return f"{three_digits(seconds * 1e6)} µs"


def mebibytes(count: int) -> str:
    return f"{count / 2**20:,.0f} MiB"


def speedups(work: Workload, ours: list[Round], theirs: list[Round]) -> list[float]:
    """One ratio a round: of throughput under load, and otherwise of median latency."""
    pairs = zip(ours, theirs, strict=True)
    if work.connections > 1:
        return [our.rate / their.rate for our, their in pairs]
    return [their.median / our.median for our, their in pairs]


def spread(ratios: list[float]) -> str:
    low, middle, high = (three_digits(f(ratios)) for f in (min, statistics.median, max))
    return f"**{middle}×** ({low}–{high})" if len(ratios) > 1 else f"**{middle}×**"


def summary(work: Workload, rounds: list[Round]) -> str:
    latencies = sorted(latency for turn in rounds for latency in turn.latencies)
    p99 = latencies[int(0.99 * len(latencies))]
    text = f"{duration(statistics.median(latencies))}, {duration(p99)}"
    if work.connections > 1:
        text += f"; {three_digits(statistics.median(turn.rate for turn in rounds))}/s"
    return text


def verdict(target: str, met: bool) -> str:
    return f"{target}, {'met' if met else 'missed'}"


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class Report:
    def __init__(self) -> None:
        self.speed = Table(["Work", "Ours: median, p99", "Peer", "Peer: median, p99", "Ratio (range)", "Target"])
        self.growth = Table(["Work", "Median, p99", "Ten times the", "Then: median, p99", "Growth (range)", "Target"])
        self.memory = Table(["Process", "Resident after the run", "Peak"])
        self.peaks = Table(["Work", "Ours: peak resident", "Peer", "Peer: peak resident", "Target"])
        self.cpu = Table(["Work", "Server", "CPU a request", "Load generator's CPU, in cores"])

    def compare(
        self,
        work: str,
        ours: str,
        peer: str,
        theirs: str,
        ratios: list[float],
        aim: float | None,
        recalls: tuple[float, float] | None = None,
    ) -> None:
        target = verdict(f"{aim:g}×", statistics.median(ratios) >= aim) if aim else "none"
        if aim and recalls:
            ours, theirs = f"{ours}; recall {recalls[0]:.3f}", f"{theirs}; recall {recalls[1]:.3f}"
            met = statistics.median(ratios) >= aim and recalls[0] >= recalls[1]
            target = verdict(f"{aim:g}× at no lower recall", met)
        self.speed.rows.append([work, ours, peer, theirs, spread(ratios), target])

    def add_workload(self, work: Workload, rounds: dict[str, list[Round]], recalls: dict[str, float]) -> None:
        ours = rounds[work.ours]
        for peer, aim in work.peers.items():
            theirs, ratios = summary(work, rounds[peer]), speedups(work, ours, rounds[peer])
            both = (recalls[work.ours], recalls[peer]) if recalls else None
            self.compare(work.title, summary(work, ours), peer, theirs, ratios, aim, both)
        if work.connections == 1 and VIPS not in work.peers:  # libvips spreads one call over all cores.
            return
        for name, turns in rounds.items():
            requests = sum(len(turn.latencies) for turn in turns)
            each = sum(turn.cpu_seconds for turn in turns) / requests
            busy = statistics.median((t.generator_cpu_seconds or 0) / t.seconds for t in turns)
            self.cpu.rows.append([work.name, name, duration(each), f"{busy:.2f}"])

    def add_peaks(self, work: Workload, peaks: dict[str, int]) -> None:
        assert work.memory_limit
        ours = peaks[work.ours]
        target = verdict(f"under {work.memory_limit / 1e6:g} MB", ours < work.memory_limit)
        for peer in work.peers:
            self.peaks.rows.append([work.title, mebibytes(ours), peer, mebibytes(peaks[peer]), target])

    def add_growth(self, work: Workload, small: list[Round], large: list[Round]) -> None:
        assert work.growth
        ratios = speedups(work, small, large)
        target = verdict(f"at most {work.growth.limit:g}×", statistics.median(ratios) <= work.growth.limit)
        before, after = summary(work, small), summary(work, large)
        self.growth.rows.append([work.title, before, work.growth.of, after, spread(ratios), target])

    def __str__(self) -> str:
        parts = (self.speed, self.growth, self.memory, self.peaks, self.cpu)
        return "\n\n".join(str(table) for table in parts if table.rows)
