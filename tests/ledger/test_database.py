"""What the ledger's database must put up with."""

import os
import socket

import pytest

from dq_assets.ledger.database import Database
from tests.lab import ORDERS, day, finding


@pytest.mark.storage
def test_a_nul_in_a_message_is_stored_as_its_escape(lab):
    lab.contract(ORDERS + r'rules: [{name: even, sql: id % 2 = 0, description: "No o\0dd ids"}]')
    lab.deliver(1, ["1,new,1"])
    lab.run()
    with lab.store() as store:
        (stored,) = store.ledger.reports("orders", day(1), day(1))
        assert "No o\\x00dd ids" in finding(stored, "even").message
        store.ledger.set_mark("error:dbt", "a\0b \udcff")
        assert store.ledger.mark("error:dbt") == "a\\x00b \\xff"


@pytest.mark.scale
@pytest.mark.parametrize(("query", "seconds"), [("", 30), ("?keepalives_idle=7", 7)])
def test_the_connection_that_holds_the_locks_sends_keepalives(servers, tmp_path, query, seconds):
    database = Database(tmp_path, servers.fresh_settings().split()[1] + query)
    with database.reading() as db, socket.socket(fileno=os.dup(db.connection.dbapi_connection.fileno())) as line:
        assert line.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert line.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == seconds
    database.close()
