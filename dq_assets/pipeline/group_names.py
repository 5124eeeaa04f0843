"""Naming a group that a profile knows only by its digest, from the day's own rows or those of an earlier day."""

from collections.abc import Sequence

from dq_assets.checks.baseline.labels import Label, digest_sql, own_name, shortened_sql
from dq_assets.checks.baseline.profile import Profile
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt, Partition
from dq_assets.ledger.row_files import ALL, RowFiles
from dq_assets.steps.metrics import group_name


class GroupNames:
    def __init__(self, engine: Engine, stored: RowFiles, today: Profile, before: list[Partition]) -> None:
        self._engine, self._stored = engine.local, stored
        self._earlier = [partition.published for partition in reversed(before) if partition.published]
        self._names: dict[str, str] = {label: label.name for label in today.labels if isinstance(label, Label)}
        self._read: set[tuple[tuple[str, ...], int]] = set()

    def __call__(self, columns: Sequence[str], label: str) -> str:
        if label not in self._names and not isinstance(label, Label):
            having = (at for at, a in enumerate(self._earlier) if a.profile and label in a.profile.labels)
            # A metric that is new was measured on the earlier days' rows, and is in none of their profiles.
            at = next(having, 0)
            if self._earlier and (tuple(columns), at) not in self._read:
                self._read.add((tuple(columns), at))
                self._names |= self._in(self._earlier[at], columns, label)
        return self._names.get(label) or own_name(columns, label)

    def _in(self, attempt: Attempt, columns: Sequence[str], label: str) -> dict[str, str]:
        """The names of all the groups in that attempt's profile, since others may have gone with this one."""
        contract, wanted = self._stored.contract, {label, *(attempt.profile.labels if attempt.profile else [])}
        if not contract.sensitive.isdisjoint(columns):
            return {}
        spellings = f"[{group_name(contract, columns)}, {sql.name(columns[0])}::VARCHAR]"
        names = f"SELECT DISTINCT unnest({spellings}) AS whole FROM {self._stored.comparable([attempt], ALL)}"
        query = (
            f"SELECT {digest_sql('name')} AS label, name FROM (SELECT {shortened_sql('whole')} AS name FROM ({names}))"
        )
        return dict(self._engine.rows(f"{query} WHERE label IN ({sql.texts(wanted)})"))
