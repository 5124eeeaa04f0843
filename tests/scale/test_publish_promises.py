"""The state machine of tests/pipeline/test_promises.py, with every table compared with its view after every step.

Set DQ_TEST_MINUTES to run it on fresh random steps for that long.
"""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from tests.pipeline.test_promises import KINDS, Promises, explore
from tests.scale.places import Delta, Postgres, Site

pytestmark = pytest.mark.scale


class Published(Promises):
    def __init__(self, lab, kind):
        super().__init__(lab, kind)
        # What each commit's views showed is the business of the other machine.
        self.check_past = lambda *_, **__: None

    @rule(how=st.sampled_from(["drop", "empty", "full", "go on"]), which=st.integers(0, 1), pick=st.integers(0, 9))
    def upset_a_destination(self, how, which, pick):
        place = self.lab.places[which]
        table = place.tables()[pick % len(place.tables())]
        if how == "full":
            assert self.lab.publish(full=True) == []
        elif how == "go on":
            # Several commits come before the next publish.
            self.restock(pick % 3 + 1, {"x"})
            self.observe()
            self.restock(pick % 2 + 1, {"x", "y"})
        else:
            place.drop(table) if how == "drop" else place.delete(table, "true")

    @invariant()
    def each_table_equals_its_view(self):
        self.lab.level()

    def teardown(self):
        assert not self.sent or self.lab.verify() == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_table_equals_its_view_after_every_step(servers, tmp_path_factory, kind):
    explore(
        lambda: Published(Site(tmp_path_factory.mktemp("lab"), Postgres(servers), Delta()), kind), examples=2, steps=7
    )
