"""docs/how-to/retailer.md, followed step by step."""

import re
import runpy
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/how-to/retailer.md").read_text()


@pytest.mark.slow
def test_the_mart_has_the_true_revenue(lab):
    (lab.root / "contracts/orders.yml").unlink()
    truth = runpy.run_path(str(ROOT / "examples/retailer/write.py"))["write"](lab.root)
    assert lab.dq("init").returncode == 0
    for name, found in re.findall(r"^\| `(\w+\.yml)` \| (.*) \|$", PAGE, re.MULTILINE):
        assert all(line in (lab.root / "contracts" / name).read_text() for line in re.findall(r"`(.*?)`", found))
    yaml = YAML()
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        contract, edits = yaml.load(lab.root / name), yaml.load(text)
        contract["columns"].update(edits.pop("columns", {}))
        contract.update(edits)
        yaml.dump(contract, lab.root / name)

    assert lab.dq("run").returncode == 1
    assert dict(lab.sql("SELECT country, sum(revenue) FROM daily_revenue GROUP BY 1")) == truth
    assert lab.sql("SELECT feed, day(day), verdict, quarantined FROM days WHERE held + quarantined > 0 ORDER BY 1") == [
        ("customers", 15, "accepted", 1),
        ("lines", 11, "accepted", 2),
        ("settlement", 13, "held", 0),
    ]
    ((naive,),) = lab.sql("SELECT sum(total - refunded) FROM accepted_orders WHERE status <> 'new'")
    assert f"The true revenue is {sum(truth.values()):,}." in PAGE
    assert f"would be {naive:,}" in PAGE
