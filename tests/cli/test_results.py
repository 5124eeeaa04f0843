from dq_assets.cli.results import print_csv
from dq_assets.engines import duck


def test_a_line_end_in_a_value_cannot_start_a_formula(capsys):
    with duck.connect() as connection:
        values = ["x\r=2+2", "x\r\n", "\n=2+2", " =2+2", "-1"]
        print_csv(connection.execute('SELECT unnest(?) AS "a\r=1"', [values]))
    assert capsys.readouterr().out == '"a\r=1"\n"x\r=2+2"\n"x\r\n"\n"\'\n=2+2"\n\' =2+2\n-1\n'
