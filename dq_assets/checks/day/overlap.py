"""`overlap`: one file of the day repeats much of another, so it may correct that file and not add to it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from dq_assets.checks import corrected_files, so_far, summary_files
from dq_assets.checks.check import Day, DayCheck
from dq_assets.engines import sql
from dq_assets.file_names import claims_to_correct, differ_at_random
from dq_assets.findings import Finding, failed, passed, portion
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


MUCH = 0.5
ADVICE = (
    "If a later file corrects the day, set `delivery.later_files: replace` and replay it. "
    "If both files belong to the day, release it; `on_failure: {overlap: warn}` says that they always do."
)


class Overlap(DayCheck[Strict]):
    key, stage, rank = "overlap", "delivery", 5

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.delivery.later_files == "add":
            yield cls(contract, "No file repeats much of another file of the day")

    def judge(self, day: Day) -> Finding:
        pairs = self._pairs(day) if len(day.files) > 1 else []
        for earlier, later, shared, equal, earlier_rows, later_rows, is_tail, is_head in pairs:
            if self.contract.key:
                # Deduplication settles a file that has all of the earlier one, or that starts with its last rows and
                # goes on. Any other small file of known keys is a retry, or is all that remains of the day.
                goes_on = is_tail and equal == shared < later_rows
                small = shared > MUCH * later_rows and not goes_on
                corrects = equal < earlier_rows and (shared >= MUCH * earlier_rows or small)
                lacks_some = equal < later_rows and shared > MUCH * earlier_rows
                if not corrects and lacks_some and _may_be_newer(day, earlier, later):
                    earlier, later, earlier_rows, corrects = later, earlier, later_rows, True
            else:
                corrects = shared >= MUCH * min(earlier_rows, later_rows)
            if not (corrects or self.contract.key) and is_tail and is_head:
                seen = f"{later} starts with the last {shared:,} rows of {earlier}, which would be published twice"
                advice = "Name the rows' key in `deduplicate`, and replay the day. If they are real, release it."
                return failed(self.name, f"{seen}. {advice}", observed=shared, rows=earlier_rows)
            if corrects:
                changed = f", {shared - equal:,} of them with other values" if shared > equal else ""
                seen = f"{later} repeats {portion(shared, earlier_rows)} of {earlier}{changed}"
                message = f"{seen}, and is no exact copy of it. {ADVICE}"
                return failed(self.name, message, observed=shared, rows=earlier_rows)
        by_values = len(day.files) > 1 and not self.contract.key
        if by_values and (found := corrected_files.with_other_columns(self.contract, day)):
            earlier, later, names = found
            return failed(
                self.name, f"{later} has the rows of {earlier} again, with other values in {', '.join(names)}. {ADVICE}"
            )
        settled = {(earlier, later) for earlier, later, _, equal, rows, *_ in pairs if equal == rows}
        settled |= {(later, earlier) for earlier, later, _, equal, _, rows, *_ in pairs if equal == rows}
        settled = settled if self.contract.key else set()
        for earlier, later in (pair for pair in corrected_files.by_name(day.files) if pair not in settled):
            return failed(self.name, f"{later} is named like a correction of {earlier}, and differs from it. {ADVICE}")
        near = corrected_files.with_other_figures(self.contract, day) if by_values else None
        if near := near or (corrected_files.with_other_ids(self.contract, day) if len(day.files) > 1 else None):
            earlier, later, name = near
            return failed(self.name, f"{later} has rows of {earlier} again, with other values in {name}. {ADVICE}")
        if by_values and (again := so_far.sent_again(day)):
            return failed(self.name, f"{again[0]}. {ADVICE}", observed=again[1], rows=again[1])
        if len(day.files) > 1 and (totals := summary_files.of_totals(self.contract, day)):
            file, label, measure = totals
            return failed(
                self.name,
                f"{file} has the sum of the other files' {measure}, and no {label} of its own, so its rows seem to be"
                " their totals. To leave it out, list it in `delivery.ignore_files` and run the day again. If totals"
                " are wanted, release the day, or set `on_failure: {overlap: warn}`.",
            )
        return passed(self.name, "No file repeats much of another.")

    def _pairs(self, day: Day) -> list[tuple[Any, ...]]:
        """Pairs of files with rows in common: how many, how many of those are equal, each file's rows, and whether
        they are the earlier file's last ones and the later file's first.

        Each row is matched with the last file before it that has it. Without a key, a row that its own file has
        several times is left out, since such rows are equal by nature.
        """
        identity, counts = ("coalesce(_key, {0})", "1") if self.contract.key else ("{0}", "count(*)")
        rows = day.engine.table(f"""
            SELECT _file, {identity.format(sql.CONTENT)} AS identity, min({sql.CONTENT}) AS content, min(_row) AS place,
                {counts} AS copies
            FROM {day.delivered} WHERE _malformed IS NULL GROUP BY 1, 2
        """)
        before = "OVER (PARTITION BY identity ORDER BY place)"
        sizes = (
            f"(SELECT _file, sum(copies) AS size, min(place) AS top, max(place) AS last_place FROM {rows} GROUP BY 1)"
        )
        runs_on = "" if self.contract.key else " OR (shared > 1 AND reached - mine.top + 1 = shared)"
        return day.engine.rows(f"""
            SELECT earlier, later, shared, equal, theirs.size, mine.size, theirs.last_place - first_place + 1 = shared,
                reached - mine.top + 1 = shared
            FROM (
                SELECT earlier, _file AS later, count(*) AS shared, count(CASE WHEN content = was THEN 1 END) AS equal,
                    min(stood) AS first_place, max(place) AS reached
                FROM (SELECT _file, content, place, lag(_file) {before} AS earlier, lag(content) {before} AS was,
                    lag(place) {before} AS stood
                    FROM {rows} WHERE copies = 1)
                WHERE earlier IS NOT NULL GROUP BY 1, 2
            ) AS pairs
            JOIN {sizes} AS theirs ON theirs._file = earlier JOIN {sizes} AS mine ON mine._file = later
            WHERE shared >= {MUCH} * least(theirs.size, mine.size){runs_on} ORDER BY shared DESC, later
        """)


def _may_be_newer(day: Day, earlier: str, later: str) -> bool:
    """Whether the file that is first by name may have come last, so that the rows which it lacks are cancelled."""
    is_published, other_is = (day.files[name] in day.published for name in (earlier, later))
    if is_published != other_is:
        return other_is or claims_to_correct(earlier, later)
    return not is_published and (claims_to_correct(earlier, later) or differ_at_random(earlier, later))
