"""Rows that were stored under an older contract, in the names and types of a newer one. No value may change."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from dq_assets.checks import asked_by
from dq_assets.checks.rules.references import References
from dq_assets.contract import Column, Contract
from dq_assets.contract.naming import fold
from dq_assets.engines import sql
from dq_assets.rows import columns

# For each column of a contract, its name in an older one, or None if that one did not have it.
Formers = Mapping[str, str | None]
# A DOUBLE holds every number of this many digits.
DOUBLE_DIGITS = 15


class Lineage:
    """Which columns of a feed's contracts are the same column, through renames and through absences."""

    def __init__(self, contracts: Sequence[Contract]) -> None:
        """The contracts come in the order in which they were first used, and today's last."""
        self.contracts, self.today = contracts, contracts[-1]
        # Each column that there ever was has a number, which is its place in `known`.
        known: list[tuple[str, Column]] = []
        self._numbers: list[tuple[Contract, dict[int, str]]] = []
        for contract in contracts:
            numbers = _recognised(known, contract)
            for name, column in contract.columns.items():
                if name in numbers:
                    known[numbers[name]] = name, column
                else:
                    numbers[name] = len(known)
                    known.append((name, column))
            self._numbers.append((contract, {numbers[name]: name for name in contract.columns}))

    def formers(self, old: Contract) -> Formers:
        theirs = self._numbers_of(old)
        return {name: theirs.get(number) for number, name in self._numbers[-1][1].items()}

    def called(self, spelling: str, old: Contract) -> list[str]:
        """The columns of one of the contracts that any of them has known by that name or alias."""
        wanted = {
            number
            for contract, numbers in self._numbers
            for number, name in numbers.items()
            if fold(spelling) in map(fold, [name, *contract.columns[name].aliases])
        }
        return [name for number, name in self._numbers_of(old).items() if number in wanted]

    def _numbers_of(self, old: Contract) -> dict[int, str]:
        return next(numbers for contract, numbers in reversed(self._numbers) if contract is old or contract == old)

    def renamed(self, old: Contract) -> dict[str, str]:
        """Today's name for each column of an older contract that is still there."""
        return {former: name for name, former in self.formers(old).items() if former}

    def sensitive(self, old: Contract) -> set[str]:
        """The columns of an older contract that were sensitive then, or are today."""
        return old.sensitive | {former for former, name in self.renamed(old).items() if name in self.today.sensitive}

    @property
    def ever_sensitive(self) -> set[str]:
        """Every name that today's sensitive columns have had."""
        today = {number for number, name in self._numbers[-1][1].items() if self.today.columns[name].sensitive}
        return {names[number] for _, names in self._numbers for number in today & names.keys()}

    def rules_today(self, old: Contract, names: Iterable[str]) -> list[str]:
        """Today's names for some rules of an older contract. A rule's name starts with the names of its columns."""
        now, was = self.renamed(old), {rule.name: rule for rule in asked_by(old)}

        def today(name: str) -> str:
            rule = was.get(name)
            about = (
                rule.reference.column if isinstance(rule, References) else [rule.column] if rule and rule.column else []
            )
            return f"{'+'.join(now.get(column, column) for column in about)}.{rule.key}" if rule and about else name

        return list(map(today, names))


def _recognised(known: list[tuple[str, Column]], contract: Contract) -> dict[str, int]:
    """A column is the one that last had its name. Failing that, it is a vanished one that shares a name or alias."""
    by_name = {name: number for number, (name, _) in enumerate(known)}
    numbers = {name: by_name[name] for name in contract.columns if name in by_name}
    gone = [(number, name, column) for number, (name, column) in enumerate(known) if name not in contract.columns]
    spellings = {fold(alias): number for number, _, column in gone for alias in column.aliases}
    spellings |= {fold(name): number for number, name, _ in gone}
    for name, column in contract.columns.items():
        found = (spellings.get(fold(spelling)) for spelling in [name, *column.aliases])
        if (
            name not in numbers
            and (number := next((n for n in found if n is not None and n not in numbers.values()), None)) is not None
        ):
            numbers[name] = number
    return numbers


def shown_types(lineage: Lineage, olds: Iterable[Contract], any_row: Callable[[Contract, str], bool]) -> Contract:
    """Today's contract, with types that also hold the values that were stored under the older ones.

    `any_row` says whether a row that was stored under a contract meets a condition.
    """
    today, pasts = lineage.today, [(old, lineage.formers(old)) for old in olds]
    changed = {}
    for name, column in today.columns.items():
        stored = [(old, former) for old, formers in pasts if (former := formers[name])]
        kind = _common_type([column, *(old.columns[former] for old, former in stored)])
        if kind == "number" and any(
            any_row(old, lost) for old, former in stored if (lost := _lost_in_double(old, former))
        ):
            kind = _exact_type(stored, any_row)
        changed[name] = column.model_copy(update={"type": kind})
    return today.model_copy(update={"columns": changed})


def _lost_in_double(old: Contract, name: str) -> str | None:
    """SQL for a value that a DOUBLE would change, or None if its type has none. The bounds let a scan skip files."""
    column, value = old.columns[name], sql.name(name)
    if column.kind == "number" or sum(column.digits) <= DOUBLE_DIGITS:
        return None
    bound = 10 ** max(DOUBLE_DIGITS - column.digits[1], 0) if column.digits[1] <= DOUBLE_DIGITS else 0
    changes = f"TRY_CAST({value}::DOUBLE::VARCHAR AS {column.sql_type}) IS DISTINCT FROM {value}"
    return f"({value} >= {bound} OR {value} <= -{bound}) AND {changes}"


def _exact_type(stored: list[tuple[Contract, str]], any_row: Callable[[Contract, str], bool]) -> str:
    """The widest decimal, if it holds the floating-point values too. Otherwise only text holds them all."""
    exact = [old.columns[name].digits for old, name in stored if old.columns[name].kind != "number"]
    before, after = map(max, zip(*exact, strict=True))
    kind = f"decimal(38,{38 - before})"
    floats = [(old, sql.name(name)) for old, name in stored if old.columns[name].kind == "number"]
    lost = (
        any_row(old, f"TRY_CAST({v}::VARCHAR AS {kind})::VARCHAR::DOUBLE IS DISTINCT FROM {v}") for old, v in floats
    )
    return "string" if before + after > 38 or any(lost) else kind


def widened(old: Contract, former: str | None, wanted: Column) -> str:
    """SQL for an old column in a type that `shown_types` chose, or as a string."""
    if former is None:
        return f"NULL::{wanted.sql_type}"
    had, value = old.columns[former], sql.name(former)
    if had.type == wanted.type:
        return value
    if wanted.numeric:
        # Through its digits, or 0.1 would gain the error of its binary form.
        return f"{value}{'::VARCHAR' * (had.kind == 'number')}::{wanted.sql_type}"
    if wanted.kind == "datetime":
        return f"timezone({sql.text(old.delivery.timezone)}, {value}::TIMESTAMP)"
    # As delivered, so that `007` read as an integer comes back whole. A person's correction stands.
    raw = columns.raw(former)
    corrected = f"_decision = 'promoted' AND TRY_CAST({raw} AS {had.sql_type}) IS DISTINCT FROM {value}"
    return f"CASE WHEN {corrected} THEN {value}::VARCHAR WHEN {value} IS NOT NULL THEN {raw} END"


def comparable(rows: str, old: Contract, lineage: Lineage) -> str:
    """Stored rows with exactly today's names and types, to compare with today's own. What does not fit is null."""
    today, values = lineage.today, []
    for name, former in lineage.formers(old).items():
        value = retyped(old, former, today.columns[name])
        text = columns.as_delivered(old, former) if former else "NULL::VARCHAR"
        values.append(f"{value} AS {sql.name(name)}, {text} AS {columns.raw(name)}")
    kept = "_day, _attempt, _row, _file, _line, _malformed, _text, _extra, _outcome, _failed, _warned, _decision"
    digests = f"{columns.key_digest(today)} AS _key, {columns.content_digest(today)} AS {sql.CONTENT}"
    return f"SELECT *, {digests} FROM (SELECT {', '.join(values)}, {kept} FROM {rows})"


def retyped(old: Contract, former: str | None, wanted: Column) -> str:
    """SQL for an old column in any type. What does not fit is null."""
    had = old.columns[former] if former else wanted
    wider = wanted.kind == "string" or (wanted.kind != "number" and _common_type([had, wanted]) == wanted.type)
    return widened(old, former, wanted) if wider or not former else exactly(sql.name(former), had, wanted)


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
