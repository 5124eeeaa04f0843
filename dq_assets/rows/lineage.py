"""Rows that were stored under an older contract, in the names and types of a newer one. No value may change."""

from collections.abc import Iterable, Mapping, Sequence

from dq_assets.contract import Column, Contract
from dq_assets.contract.naming import fold
from dq_assets.engines import sql
from dq_assets.rows import columns


def counterparts(old: Mapping[str, Sequence[str]], new: Contract) -> dict[str, str | None]:
    """For each of the new contract's columns, its name among the `old` ones, which come with their aliases."""
    former = {fold(alias): name for name, aliases in old.items() for alias in aliases}
    # A column that is still there is no other column's past.
    former |= {fold(name): name for name in old if name not in new.columns}
    return {
        name: name if name in old else next(filter(None, (former.get(fold(n)) for n in [name, *c.aliases])), None)
        for name, c in new.columns.items()
    }


def names_of(contract: Contract) -> dict[str, list[str]]:
    return {name: column.aliases for name, column in contract.columns.items()}


def remembering(contract: Contract, earlier: Sequence[Contract]) -> Contract:
    """The contract with every name that its columns have had, so that removing an alias hides no history."""
    for _ in earlier:
        known = {name: set(column.aliases) for name, column in contract.columns.items()}
        for old in earlier:
            for name, former in counterparts(names_of(old), contract).items():
                known[name] |= {former, *old.columns[former].aliases} - {name} if former else set()
        if all(known[name] == set(column.aliases) for name, column in contract.columns.items()):
            break
        contract = _with(contract, "aliases", {name: sorted(names) for name, names in known.items()})
    return contract


def holding_all(contract: Contract, olds: Iterable[Contract]) -> Contract:
    """The contract with types wide enough for the older ones' values too."""
    kinds = {name: [column] for name, column in contract.columns.items()}
    for old in olds:
        for name, former in counterparts(names_of(old), contract).items():
            kinds[name] += [old.columns[former]] if former else []
    return _with(contract, "type", {name: _common_type(found) for name, found in kinds.items()})


def widened(old: Contract, former: str | None, wanted: Column) -> str:
    """SQL for an old column in a type that `holding_all` chose, or as a string."""
    if former is None:
        return f"NULL::{wanted.sql_type}"
    had, value = old.columns[former], sql.name(former)
    if had.type == wanted.type:
        return value
    if wanted.numeric:
        return f"{value}::{wanted.sql_type}"
    if wanted.kind == "datetime":
        return f"timezone({sql.text(old.delivery.timezone)}, {value}::TIMESTAMP)"
    # As delivered, so that `007` read as an integer comes back whole. A person's correction stands.
    raw = columns.raw(former)
    corrected = f"_decision = 'promoted' AND TRY_CAST({raw} AS {had.sql_type}) IS DISTINCT FROM {value}"
    return f"CASE WHEN {corrected} THEN {value}::VARCHAR WHEN {value} IS NOT NULL THEN {raw} END"


def comparable(rows: str, old: Contract, contract: Contract) -> str:
    """Stored rows with exactly a contract's names and types, to compare with its own. What does not fit is null."""
    values = []
    for name, former in counterparts(names_of(old), contract).items():
        column = contract.columns[name]
        if former is None or column.kind == "string" or _common_type([old.columns[former], column]) == column.type:
            value = widened(old, former, column)
        else:
            value = exactly(sql.name(former), old.columns[former], column)
        values.append(f"{value} AS {sql.name(name)}")
    return f"SELECT {', '.join(values)}, _day, _row FROM {rows}"


def exactly(value: str, had: Column, wanted: Column) -> str:
    """A value in another type, or null where that would change it. DuckDB's cast alone makes 12 of 12.1."""
    cast = f"TRY_CAST({value} AS {wanted.sql_type})"
    if had.type == wanted.type or wanted.kind == "string":
        return cast
    if had.kind != "string":
        return f"CASE WHEN TRY_CAST({cast} AS {had.sql_type}) = {value} THEN {cast} END"
    if not wanted.numeric:
        return cast
    plain = rf"regexp_full_match(trim({value}), '[+-]?[0-9]+(\.[0-9]+)?')"
    return f"CASE WHEN {plain} AND TRY_CAST({value} AS DOUBLE) = {cast}::DOUBLE THEN {cast} END"


def _common_type(found: list[Column]) -> str:
    kinds = {column.kind for column in found}
    if len({column.type for column in found}) == 1:
        return found[0].type
    if kinds == {"date", "datetime"}:
        return "datetime"
    if not all(column.numeric for column in found):
        return "string"
    if "number" in kinds:
        return "number"
    before, after = map(max, zip(*(column.digits for column in found), strict=True))
    return f"decimal({before + after},{after})" if before + after <= 38 else "string"


def _with(contract: Contract, key: str, values: Mapping[str, object]) -> Contract:
    changed = {name: column.model_copy(update={key: values[name]}) for name, column in contract.columns.items()}
    return contract.model_copy(update={"columns": changed})
