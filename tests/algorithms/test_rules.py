"""What the conformance suite does not say of rules: their remark, their errors and their budgets."""

import json

import pytest

from tidemine import Miner, SettingError
from tidemine.output.json import json_chunks
from tidemine.result import from_json


def test_no_rule_because_of_top_k_is_said_so_also_in_json():
    miner = Miner("uds-fim", min_confidence=0.5)
    miner.extend([["a"], ["b"], ["a", "b"], ["c"], ["c"]])
    cut = miner.mine(top_k=3)
    assert "cut at top_k=3" in cut.remarks[0]
    assert from_json(json.loads(b"".join(json_chunks(cut)))).remarks == cut.remarks
    assert miner.mine(top_k=4).remarks == []
    assert miner.mine(top_k=9, min_confidence=0.9).remarks == ["No rule reaches min_confidence."]


@pytest.mark.parametrize("setting", [{"consequent": ["a"]}, {"min_improvement": 0}])
def test_narrowing_needs_rules(setting):
    with pytest.raises(SettingError, match="narrows rules: ask for those with min_confidence"):
        Miner("uds-fim", **setting)
    with pytest.raises(SettingError, match=r"does not apply to hui.*uds-fim"):
        Miner("hui", **setting)


def test_a_rule_with_endless_simpler_ones_ends_with_the_budget():
    miner = Miner("uds-fim", closed=True, min_confidence=0.5, consequent=["0"], min_improvement=0)
    miner.add(list(map(str, range(60))))
    result = miner.mine(max_seconds=0.3)
    assert (result.cut_by, len(result.rules)) == ("max_seconds", 0)
    assert miner.mine(min_improvement=0.01).complete
