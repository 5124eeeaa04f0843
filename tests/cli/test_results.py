import io
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dq_assets.cli.results import print_csv, print_exact_csv
from dq_assets.engines import duck, sql
from tests.scale.places import Postgres


def test_a_line_end_in_a_value_cannot_start_a_formula(capsys):
    with duck.connect() as connection:
        values = ["x\r=2+2", "x\r\n", "\n=2+2", " =2+2", "-1"]
        print_csv(connection.execute('SELECT unnest(?) AS "a\r=1"', [values]))
    assert capsys.readouterr().out == '"a\r=1"\n"x\r=2+2"\n"x\r\n"\n"\'\n=2+2"\n\' =2+2\n-1\n'


def test_exact_csv_tells_null_from_empty_and_guards_nothing(capsysbinary):
    query = """
        SELECT '=1' AS "a""b", '' AS a, NULL::VARCHAR AS a, -1.50 AS d, ['x,y', NULL, ''] AS l, true AS b,
            TIMESTAMPTZ '2026-03-01 12:00:00.000001+02' AS t, 'Größe' AS g
    """
    with duck.connect() as connection:
        print_exact_csv(connection, query)
    assert capsysbinary.readouterr().out.decode().splitlines() == [
        '"a""b","a","a","d","l","b","t","g"',
        '"=1","",,-1.50,"[""x,y"",null,""""]",true,2026-03-01 10:00:00.000001+00,"Größe"',
    ]


def test_exact_csv_loads_back_as_the_same_values(capsysbinary, tmp_path):
    values = {
        "VARCHAR": ["", " ", "NULL", "\\.", "\\N", "=1+1", "'-x", 'a"b,\r\n\r', "#", "a\0b", "\ufeff😀"],
        "DECIMAL(38,18)": ["-12345678901234567890.123456789012345678", "0.000000000000000001"],
        "HUGEINT": [str(2**127 - 1)],
        "DOUBLE": ["0.30000000000000004", "5e-324", "1e308", "nan", "-inf"],
        "FLOAT": ["0.1"],
        "DATE": ["0001-01-01", "infinity"],
        "TIMESTAMPTZ": ["2026-10-25 02:30:00.000001+02", "2026-10-25 02:30:00.999999+01", "-infinity"],
        "TIMESTAMP_NS": ["2026-01-01 00:00:00.123456789"],
        "INTERVAL": ["1 month 1 microsecond"],
        "BLOB": ["\\x00\\xFF", ""],
        "JSON": ['{"n": 0.12345678901234567890123,\n "s": "=\\""}', "null", '""'],
        "VARCHAR[]": ["[]", "[NULL, 'NULL', '', 'a, b', '\"\n']"],
        "DECIMAL(38,2)[]": ["[123456789012345678901234567890.10]"],
        "STRUCT(t TIMESTAMPTZ, n BIGINT)": ["{t: '2026-01-01 00:00:00.000001+00', n: 9007199254740993}"],
    }
    with duck.connect() as connection:
        columns = [f"unnest([{sql.texts(texts)}])::{kind} AS c{i}" for i, (kind, texts) in enumerate(values.items())]
        connection.execute(f"CREATE TABLE given AS SELECT {', '.join(columns)}")
        print_exact_csv(connection, "FROM given")
        (tmp_path / "out.csv").write_bytes(capsysbinary.readouterr().out)
        casts = [f"c{i}{'::JSON' * ('[' in kind or 'STRUCT' in kind)}::{kind}" for i, kind in enumerate(values)]
        loaded = f"read_csv({sql.file(tmp_path / 'out.csv')}, header = 1, all_varchar = 1, allow_quoted_nulls = 0)"
        as_text = "SELECT columns(*)::VARCHAR FROM ({})".format
        assert (
            connection.execute(as_text(f"SELECT {', '.join(casts)} FROM {loaded}")).fetchall()
            == connection.execute(as_text("FROM given")).fetchall()
        )
        print_exact_csv(connection, "SELECT ['0.12345678901234567890123'::JSON] AS j")
    assert b"0.12345678901234567890123" in capsysbinary.readouterr().out


@pytest.mark.scale
def test_exact_csv_loads_into_postgresql(capsysbinary, servers):
    texts, moment = ["", None, "\\.", "=1", 'a"\r\n\\.\n'], datetime(2026, 3, 1, 0, 0, 0, 1, UTC)
    with duck.connect() as connection:
        connection.execute("CREATE TABLE t AS SELECT unnest(?), ?, 0.1::DECIMAL(38, 30), ['', NULL]", [texts, moment])
        print_exact_csv(connection, "FROM t")
    with Postgres(servers).connect() as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (a text, b timestamptz, c numeric, d jsonb)")
        cursor.copy_expert("COPY t FROM STDIN CSV HEADER", io.BytesIO(capsysbinary.readouterr().out))
        cursor.execute("SELECT * FROM t")
        assert cursor.fetchall() == [(text, moment, Decimal("0.1"), ["", None]) for text in texts]
