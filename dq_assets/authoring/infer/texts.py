"""What the columns of text say about the settings that apply to all of them: `null_values` and `trim`."""

from dataclasses import dataclass
from datetime import date

from dq_assets.authoring.infer.categories import MOST_ALLOWED
from dq_assets.authoring.infer.types import COMPACT_NO_DATE, NULL_WORDS, Typed, type_of
from dq_assets.contract.naming import names_an_id
from dq_assets.engines import duck, sql
from dq_assets.readers.spelling import cell_text

# A database's export and a spreadsheet write these for a missing value, and nothing is called so.
SURELY_NULL = ["\\N", "#N/A"]
_LIKELY_NULL = {"NULL", "null", "N/A", "n/a", "NaN", "nan"}
_MAY_BE_CODES = {"NA", "-", "?", ".", "None"}
LONGEST_CODE = 8


@dataclass(frozen=True)
class Nulls:
    words: list[str]
    doubts: list[str]


def null_words_in(connection: duck.Connection, texts: dict[str, int], among_values: set[str]) -> Nulls:
    """`texts` has the position in `delivered` of each column of text. `among_values` were seen in the other columns."""
    words, doubts = set(among_values), []
    for name, position in texts.items():
        cell = cell_text(f"c{position}", [])
        found, codes = duck.row(
            connection,
            f"SELECT list(DISTINCT cell) FILTER (cell IN ({sql.texts(NULL_WORDS)})), bool_and(cell SIMILAR TO '[A-Z]+')"
            f" AND count(DISTINCT cell) > 1 FROM (SELECT {cell} AS cell FROM delivered)",
        )
        for word in sorted(found or []):
            if word in SURELY_NULL:
                words.add(word)
            elif word == "NA" and codes and word in among_values:
                words.discard(word)
                doubts.append(f"{name}: `NA` looks like one of its codes, so it means null in no column.")
            elif word in among_values:
                doubts.append(
                    f"{name}: `{word}` is read as null, as in other columns. If it is a value, see `null_values`."
                )
            elif word in _LIKELY_NULL:
                doubts.append(f"{name}: `{word}` is kept as text. If it means null, list it in `delivery.null_values`.")
    return Nulls([word for word in [*NULL_WORDS, COMPACT_NO_DATE] if word in words], doubts)


def compact_null_dates(
    connection: duck.Connection, places: dict[str, int], mark: str | None, oldest: date
) -> dict[str, Typed]:
    """The types of the columns that have `00000000`, if they all are dates apart from it. Elsewhere it is a value."""
    tests = ", ".join(f"bool_or(c{at} = '{COMPACT_NO_DATE}')" for at in places.values())
    found = zip(places.items(), duck.row(connection, f"SELECT {tests} FROM delivered"), strict=True)
    words = [*NULL_WORDS, COMPACT_NO_DATE]
    types = {name: type_of(connection, at, name, mark, words, oldest, None) for (name, at), has in found if has}
    return types if all(typed.keys["type"] == "date" for typed in types.values()) else {}


def own_null_words(connection: duck.Connection, texts: dict[str, int], words: list[str]) -> dict[str, list[str]]:
    """For each column of short codes, the feed's null words less those that it lacks and that could be codes."""
    found = {}
    for name, position in texts.items() if (doubtful := _MAY_BE_CODES.intersection(words)) else []:
        cell = cell_text(f"c{position}", [])
        seen, longest = duck.row(
            connection,
            f"SELECT list(DISTINCT cell) FILTER (cell IN ({sql.texts(words)})), max(length(cell))"
            f" FROM (SELECT {cell} AS cell FROM delivered)",
        )
        if longest and longest <= LONGEST_CODE and (unseen := doubtful.difference(seen or [])):
            found[name] = [word for word in words if word not in unseen]
    return found


def padded_columns(connection: duck.Connection, texts: dict[str, int]) -> list[str]:
    """Those in which spaces would make two values of one. A stray space in free text is left as it was delivered."""
    found = []
    for name, position in texts.items():
        cell, bare = f"c{position}", f"nullif(trim(c{position}), '')"
        padded, filled, values = duck.row(
            connection,
            f"SELECT count(*) FILTER ({cell} <> {bare}), count({bare}), count(DISTINCT {bare}) FROM delivered",
        )
        if padded and (names_an_id(name) or values <= min(MOST_ALLOWED, 0.75 * filled) or padded > filled / 2):
            found.append(name)
    return found
