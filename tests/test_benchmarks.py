"""The benchmarks' checks can fail, and their inputs and reports say what was measured. Nothing is timed."""

from dataclasses import asdict

import pytest

import tidemine
from benchmarks import generate, measure, mining, patterns, report
from benchmarks.bench import Bench, Findings, Table, Unavailable, all_reach, over, ratio_target
from benchmarks.cases import ALL_PEERS, FAMILIES, generated, with_threshold_for
from benchmarks.peers.spmf import Jvm, Spmf
from tidemine.events import decode_events

OURS = {"1": 10.0, "1 2": 7.0, "3": 5.0}


@pytest.mark.parametrize(
    ("theirs", "tie", "fault"),
    [
        (OURS, None, None),
        ({"1": 10.0, "1 2": 7.0}, None, "lacks 3"),
        (OURS | {"4": 6.0}, 5.0, "adds 4"),
        (OURS | {"1 2": 7.001}, None, "values 1 2"),
        ({"1": 10.0, "1 2": 7.0, "4": 5.0}, 5.0, None),
    ],
)
def test_any_difference_but_a_tie_for_last_place_is_a_fault(theirs, tie, fault):
    found = patterns.difference(OURS, theirs, tie)

    assert found.startswith(fault) if fault else found is None


def test_a_bound_can_meet_a_target_but_not_miss_it():
    assert all_reach([(3.0, 3), (over(9.0), 3)]) is True
    assert all_reach([(4.0, 3), (over(2.0), 3)]) is None
    assert all_reach([(2.9, 3), (over(2.0), 3)]) is False


def test_a_stopped_peer_is_in_no_mean():
    def rows(*ratios):
        return [{"case": f"utility-{number}", "ratio": ratio} for number, ratio in enumerate(ratios)]

    warm, whole = rows(4.0, 9.0, over(1000.0)), rows(2.0, 8.0, over(30.0))
    (target,), (lead,) = mining.speed_targets(warm), mining.leads(warm, whole).rows

    assert (target.measured, target.met) == ("4.00× at worst, 6.00× mean of 2", False)
    assert list(lead.values())[1:] == pytest.approx([2, 1, 6, 4, 4, 2])
    assert [target.met for target in mining.speed_targets(rows(over(1000.0)))] == [None]


def test_a_peer_that_finds_other_patterns_is_in_no_mean():
    whole = [{"case": "utility-a", "ratio": 4.0}, {"case": "utility-b", "ratio": 900.0}]
    warm = [whole[0] | {"same patterns": "yes"}, whole[1] | {"same patterns": "no: lacks 1 2"}]
    (target,), (lead,) = mining.speed_targets(warm), mining.leads(warm, whole).rows

    assert (target.measured, target.met) == ("4.00× at worst, 4.00× mean of 1", False)
    assert list(lead.values())[1:] == pytest.approx([1, 0, 4, 4, 4, 4])


def test_a_slow_side_gets_as_many_runs_as_a_quick_one():
    quick, slow = [9.0, 9.0, 0.3, 0.1, 0.2], [9.0, 9.0, 1.0, 3.0, 1.5]

    assert measure.in_turns([quick.pop, slow.pop], repeats=5, patience=5) == [0.2, 1.5]
    assert len(quick) == len(slow) == 2


def test_generated_files_and_events_hold_the_same_transactions(tmp_path):
    def mined(transactions):
        miner = tidemine.Miner("hui", min_count=3)
        miner.extend(transactions)
        return list(miner.mine())

    baskets = generate.sparse(500, seed=1, items=100)

    assert len(mined(baskets)) == 100
    assert mined(tidemine.read(generate.write_spmf(baskets, "utility", tmp_path / "a.txt"))) == mined(baskets)
    assert mined(decode_events(generate.events(baskets))[0]) == mined(baskets)
    assert len(generate.eight_lines(500, seed=1).codes) == 8 * 500


def test_the_report_shows_bounds_misses_and_faults(tmp_path):
    table = Table("Mining", "How.")
    table.add(
        {"case": "average-a", "fastest peer": "P", "ratio": over(1234.5), "same patterns": "peer stopped"}
    )
    table.add({"case": "utility-b", "fastest peer": "Q", "ratio": 2.5, "same patterns": "no: lacks 3"})
    findings = Findings([table], ratio_target("Mining", 3, "a peer", [row["ratio"] for row in table.rows]))
    results = {"mining": asdict(findings) | {"date": "today", "machine": "two cores"}}

    text = report.markdown(results)
    report.plot(results, tmp_path / "plot.png")

    assert "| Mining | 3× a peer | 2.50× to > 1,234× | **no** |" in text
    assert "| average-a | P | > 1,234 | peer stopped |" in text
    assert table.faults() == ["Mining, utility-b, same patterns: no: lacks 3"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", FAMILIES)
def test_spmf_finds_the_same_patterns(kind, tmp_path):
    try:
        spmf = Spmf(tmp_path, ALL_PEERS)
    except Unavailable as missing:
        pytest.skip(str(missing))
    case = generated(Bench(tmp_path), kind, "dense", 200)
    case = case if kind == "top" else with_threshold_for(case, 50)
    miner = case.miner()
    miner.extend(tidemine.read(case.source))
    result = miner.mine()
    result.write(tmp_path / "ours.txt")
    peer = next(peer for peer in case.peers if peer in spmf.algorithms)

    with Jvm(spmf) as jvm:
        jvm.run(peer, case.source, tmp_path / "theirs.txt", case.peer_parameters(result.total), cap=120)

    ours, theirs = (patterns.read(tmp_path / name) for name in ("ours.txt", "theirs.txt"))
    assert len(ours) > 20
    assert patterns.difference(ours, theirs, tie=result.threshold) is None
