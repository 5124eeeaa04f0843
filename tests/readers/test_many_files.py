from datetime import date

from dq_assets.contract import parse_contract
from dq_assets.engines import duck
from dq_assets.readers import Source, read_files


def test_rows_keep_their_lines_when_the_engine_checkpoints_between_files(tmp_path):
    """By default that happens after some 16 MB of small files."""
    contract, sources = parse_contract("name: t\ncolumns: {line: integer, text: string}"), []
    for number in range(4):
        path = tmp_path / f"part-{number}.csv"
        path.write_text("line,text\n" + "".join(f"{line},x\n" for line in range(2, 52)))
        sources.append(Source(path.name, path))
    with duck.connect() as connection:
        duck.configure(connection, tmp_path, "1GB", "UTC")
        connection.execute("SET checkpoint_threshold = '1KB'")
        read_files(connection, contract, date(2026, 3, 2), sources, tmp_path / "scratch")
        assert duck.row(connection, "SELECT count(*), count(*) FILTER (c0::INT = _line) FROM delivered") == (200, 200)
