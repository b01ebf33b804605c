"""The mining cases: on the public data sets, or on generated data."""

import gzip
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import tidemine
from benchmarks import generate
from benchmarks.bench import Bench, Unavailable
from tidemine.files import read_prices


class Family(NamedTuple):
    title: str
    algorithm: str
    form: str
    peers: tuple[str, ...]
    """SPMF's exact miners for this work, those that are most often the fastest first."""
    least: float = 3
    least_mean: float = 8


FAMILIES = {
    "average": Family("Average utility", "shau", "utility", ("VMHAUI", "EMAUI", "HAUIM-GMU"), 10, 30),
    "utility": Family("Utility", "hui", "utility", ("D2HUP", "MEHUIM", "EFIM", "HMiner", "IMEFIM")),
    "support": Family("Expected support", "uds-fim", "uncertain", ("UH-Mine", "UV-Eclat", "UApriori")),
    "top": Family("Top-k utility", "hui", "utility", ("THUI", "TKO")),
    "quantities": Family("Quantities", "ihuqi", "quantities", ("FHUQIMiner", "VHUQI")),
    "ranges": Family("Quantity ranges", "ihuqi", "quantities", ("FHUQIMiner",), 10, 10),
}
NEGATIVE_PEERS = ("FHN",)
ALL_PEERS = (*NEGATIVE_PEERS, *(peer for family in FAMILIES.values() for peer in family.peers))

# A case's threshold (k, for top-k), and the peers that `--all-peers` found fastest or too close to call.
_PUBLIC = {
    "average-chess": (45_000, "VMHAUI"),
    "average-mushroom": (20_000, "VMHAUI"),
    "average-retail": (2000, "VMHAUI"),
    "average-bms": (80_000, "VMHAUI"),
    "average-ecommerce": (100_000, "VMHAUI EMAUI"),
    "average-fruithut": (200, "VMHAUI"),
    "average-connect": (1_500_000, "VMHAUI"),
    "utility-chess": (400_000, "EFIM IMEFIM"),
    "utility-mushroom": (100_000, "EFIM IMEFIM"),
    "utility-fruithut": (500, "MEHUIM D2HUP"),
    "utility-retail": (3000, "MEHUIM D2HUP"),
    "utility-connect": (15_000_000, "HMiner"),
    "utility-mushroom_negative": (80_000, "FHN"),
    "support-retail": (20, "UH-Mine"),
    "support-mushroom": (200, "UH-Mine"),
    "support-chess": (600, "UH-Mine"),
    "top-chess": (1000, "THUI"),
    "top-mushroom": (1000, "THUI"),
    "top-retail": (1000, "THUI"),
    "top-fruithut": (1000, "THUI"),
    "quantities-foodmart": (5222, "FHUQIMiner"),
    "quantities-chess": (37_864, "FHUQIMiner"),
    "ranges-foodmart": (5222, "FHUQIMiner"),
    "ranges-chess": (1_200_000, "FHUQIMiner"),
}


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    threshold: int
    prices: Path | None = None
    fastest_peers: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.name.split("-")[0]

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind]

    @property
    def qrc(self) -> int:
        return 3 if self.kind == "ranges" else 1

    @property
    def peers(self) -> tuple[str, ...]:
        return NEGATIVE_PEERS if "negative" in self.name else self.family.peers

    @property
    def settings(self) -> dict[str, Any]:
        """As flags take them: the prices are a path."""
        selector = "top_k" if self.kind == "top" else "min_value"
        stated = {"algorithm": self.family.algorithm, selector: self.threshold}
        quantities = {"qrc": self.qrc, "prices": self.prices} if self.prices else {}
        return stated | quantities | {"max_patterns": 0, "max_seconds": 0}

    def miner(self, **changes: Any) -> tidemine.Miner:
        prices = {"prices": read_prices(self.prices)} if self.prices else {}
        return tidemine.Miner(**(self.settings | prices | changes))

    def peer_parameters(self, total: float) -> list[str]:
        """SPMF's quantity miners take a price file without a header, and a share of the total."""
        if not self.prices:
            return [str(self.threshold)]
        prices = self.source.with_suffix(".prices")
        prices.write_text(
            "".join(f"{item}, {price:.0f}\n" for item, price in read_prices(self.prices).items())
        )
        return [prices.name, str((self.threshold + 0.5) / total), str(self.qrc), "COMBINEALL"]


def public_file(bench: Bench, name: str, suffix: str = "txt") -> Path:
    """A public set, unzipped since peers need that."""
    packed, plain = bench.data / f"{name}.{suffix}.gz", bench.folder / f"{name}.{suffix}"
    if not packed.exists():
        raise Unavailable(f"{packed} is missing")
    if not plain.exists():
        plain.write_bytes(gzip.decompress(packed.read_bytes()))
    return plain


def _public(bench: Bench) -> Iterator[Case]:
    for name, (threshold, peers) in _PUBLIC.items():
        if bench.wants(name):
            kind, data_set = name.split("-")
            form = FAMILIES[kind].form
            source = public_file(bench, data_set if form == "utility" else f"{data_set}_{form}")
            prices = bench.data / f"{data_set}_prices.csv" if form == "quantities" else None
            yield Case(name, source, threshold, prices, tuple(peers.split()))


def with_threshold_for(case: Case, patterns: int, rows: slice = slice(None)) -> Case:
    """The case at the whole threshold that about this many patterns reach."""
    miner = case.miner()
    miner.extend(tidemine.read(case.source)[rows])
    return replace(case, threshold=math.ceil(miner.mine(top_k=patterns).threshold))


def generated(bench: Bench, kind: str, shape: str, count: int) -> Case:
    form = FAMILIES[kind].form
    transactions = getattr(generate, shape)(count, bench.seed)
    source = generate.write_spmf(transactions, form, bench.folder / f"{shape}_{form}.txt")
    prices = generate.write_prices(transactions, source.with_suffix(".csv")) if form == "quantities" else None
    return Case(f"{kind}-{shape}", source, 1000, prices)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.data:
        yield from _public(bench)
        return
    for kind, family in FAMILIES.items():
        likely = ("D2HUP", "EFIM") if kind == "utility" else family.peers[:1]
        for shape, count in (("sparse", 100_000), ("dense", 10_000)):
            # With ranges, as many dense patterns would take both sides far past the cap.
            if bench.wants(f"{kind}-{shape}") and (kind, shape) != ("ranges", "dense"):
                case = generated(bench, kind, shape, bench.sized(count))
                case = replace(case, fastest_peers=likely if bench.quick else ())
                yield case if kind == "top" else with_threshold_for(case, bench.sized(50_000))
