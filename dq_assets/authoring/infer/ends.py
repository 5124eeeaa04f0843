"""What the samples together show of how the feed's files end, which no single file can."""

from dq_assets.engines import duck, sql
from dq_assets.readers import Reading

# A last line that is the same in so many files is no chance.
LEAST_FILES = 3


def closing_line(connection: duck.Connection, width: int, reading: Reading) -> str | None:
    """The first cell of a line of words that ends every CSV file or sheet and is no row.

    The other rows must change from file to file, since a list of the same things also ends with the same one.
    """
    files = [name for name, file in reading.loaded.items() if file.controls]
    if len(files) < max(LEAST_FILES, len(reading.loaded)) or width < 2:
        return None
    cells = ", ".join(f"c{at}" for at in range(width))
    last = connection.execute(
        f"SELECT c0, concat_ws(',', {cells}) FROM delivered"
        " WHERE _row IN (SELECT max(_row) FROM delivered GROUP BY _file)"
    ).fetchall()
    label = last[0][0] if len(last) == len(files) else None
    if not label or any(map(str.isdigit, last[0][1])) or len({text for _, text in last}) > 1:
        return None
    recurring = f"SELECT c0, count(*) FROM delivered GROUP BY 1 HAVING 2 * count(DISTINCT _file) > {len(files)} LIMIT 2"
    if connection.execute(recurring).fetchall() != [(label, len(files))]:
        return None
    others = duck.scalar(connection, f"SELECT count(DISTINCT _file) FROM delivered WHERE c0 <> {sql.text(label)}")
    return str(label.strip()) if others >= LEAST_FILES else None


def unprovable_ends(reading: Reading) -> list[str]:
    """Words for a feed in which a file that is cut inside its last value would look whole."""
    endings = [file.ending for file in reading.loaded.values() if file.ending]
    if 2 * sum(ending.may_be_cut for ending in endings) <= len(endings):
        return []
    return [
        "The files have no line end after their last row, so one that is cut inside its last value would look whole."
        " Ask the producer for that line end, for a trailer, or for a manifest with each file's size."
    ]
