"""Holding a day whose file in force may not be the producer's last word on all of it."""

from collections.abc import Iterator

from dq_assets.checks.verdict import holding
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.file_names import PART_OF, claims_to_correct, corrects, differ_at_random, stem_of, uncounted
from dq_assets.findings import Finding, failed, warned
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.corrections import rest_after
from dq_assets.pipeline.history import History, rows_fingerprint
from dq_assets.pipeline.past_files import archived, attempts_of
from dq_assets.pipeline.replaced_files import replaced_rows, sound_rows
from dq_assets.steps.losses import lost_rows
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission


def doubtful_order(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """A failed `manifest`, unless that has failed already."""
    if submission.contract.delivery.later_files != "replace" or not submission.files or holding(tested.findings):
        return []
    attempts, own = attempts_of(submission, history), history.snapshot.on(submission.day)
    published = own.published if own and own.published and own.published.delivery.files else None
    if published and published.delivery.files == archived(submission):
        return []
    order = _Order(engine, submission, tested, history, attempts, published)
    if (undone := order.undone()) and undone.holds:
        return [undone]
    found = order.passed_over() or _parts(submission) or replaced_rows(engine, submission, tested, history, attempts)
    return list(filter(None, [found or undone]))


class _Order:
    """The last file by name should also be the last to have brought something new."""

    def __init__(
        self,
        engine: Engine,
        submission: Submission,
        tested: Tested,
        history: History,
        attempts: list[Attempt],
        published: Attempt | None,
    ) -> None:
        self.engine, self.submission, self.tested, self.history = engine, submission, tested, history
        self.attempts, self.published, self.files = attempts, published, archived(submission)
        self.last = self.files[-1]
        # By hash, the file that first had those bytes, and their turn: the attempt, and the place among its files.
        self.first: dict[str, Archived] = {}
        self.turn: dict[str, tuple[int, int]] = {}
        for at, files in enumerate([*(attempt.delivery.files for attempt in attempts), self.files]):
            for place, file in enumerate(files):
                self.first.setdefault(file.sha256, file)
                self.turn.setdefault(file.sha256, (at, place))
            if files and at < len(attempts) and attempts[at].verdict == "accepted":
                self.turn[files[-1].sha256] = at, len(files)

    def undone(self) -> Finding | None:
        """A failure if the day would go back to a file whose place the published one took."""
        published, last = self.published, self.last
        if not published or (newer := published.delivery.files[-1]).sha256 == last.sha256:
            return None
        is_older = self.turn[last.sha256] < self.turn[newer.sha256]
        if not (older := self.first[last.sha256] if is_older else self._with_the_same_rows(published)):
            return None
        theirs = self.history.accepted_rows(self.engine, [published])
        if self._is_equal(theirs):
            return None
        left = last in published.delivery.files
        if left and self.submission.manifest and self.submission.manifest.lists_files:
            return None
        if left:
            seen = f"{newer.name} is no longer among the day's files, so {last.name}, which it replaced, counts again."
            advice = f"If {newer.name} was right, put it back and run the day by name."
        elif last.name == newer.name:
            seen = f"{last.name} was overwritten with an earlier version, which would undo the published correction."
            advice = "If it is only a retry, ask for the correction again."
        else:
            seen = f"{last.name} is {older.name} again, and would undo the correction that came as {newer.name}."
            advice = "If it is only a retry, ask for the correction again, or remove the retry and run the day by name."
        if self._only_mends(published, theirs):
            mends = "It differs only in rows that were quarantined, so this only warns."
            return warned("manifest", f"{seen} {mends} {advice}")
        return failed("manifest", f"{seen} {advice} To go back, release the day with `--replace`.")

    def _only_mends(self, published: Attempt, theirs: Relation) -> bool:
        """Whether it has every published row, and none that the published file left out, as a cancelled order."""
        rows, had = self.tested.rows, published.counts
        mends = self.engine.scalar(f"SELECT count(_failed) FROM {rows}") < had.quarantined
        if not mends or self.tested.delivered > had.delivered or _lacks(self.engine, theirs, rows):
            return False
        keys = self.history.stored.on(self.engine, self.history.stored.keys, [published], ALL)
        new = self.engine.scalar(f"""
            SELECT count(DISTINCT mine._key) FROM {rows} AS mine LEFT JOIN {keys} AS theirs ON mine._key = theirs._key
            WHERE theirs._key IS NULL
        """)
        # A row whose key cannot be read may be any key's.
        return bool(new <= self.engine.scalar(f"SELECT count(*) - count(_key) FROM {keys}"))

    def passed_over(self) -> Finding | None:
        """A failure if a file that has never counted may be newer than the last."""
        for rival, why in self._rivals():
            if not ((rows := sound_rows(self.engine, self.submission, rival)) and self._is_equal(rows)):
                message = (
                    f"{self.last.name} counts, as the day's last file by name, but {why}. If {rival.name} is the"
                    " correction, rename it so that it comes last. Otherwise release the day."
                )
                return failed("manifest", message)
        return None

    def _rivals(self) -> Iterator[tuple[Archived, str]]:
        last, first = self.last, self.first[self.last.sha256]
        counted = {attempt.delivery.files[-1].sha256 for attempt in self.attempts if attempt.delivery.files}
        settled = {last.sha256, *(file.sha256 for file in (self.published.delivery.files if self.published else ()))}
        seen = {file for attempt in self.attempts for file in attempt.delivery.files}
        for file in reversed({file.sha256: file for file in self.files if file.sha256 not in settled}.values()):
            if self.turn[file.sha256] > self.turn[last.sha256] and file.sha256 not in counted:
                if first == last or (last in seen and file not in seen):
                    yield file, f"{file.name} landed after it"
                elif self._is_whole(file):
                    yield file, f"it is only a copy of {first.name}, and {file.name} came after that"
            elif _is_named_later(file.name, last.name):
                yield file, f"{file.name} is named like a correction"
            elif self.turn[file.sha256][0] == self.turn[last.sha256][0] and differ_at_random(file.name, last.name):
                yield file, f"only a random id puts it after {file.name}"

    def _is_whole(self, file: Archived) -> bool:
        """After a file that was faulty or cut off, the earlier one may well be sent again."""
        if not sound_rows(self.engine, self.submission, file):
            return False
        return not rest_after(self.submission.superseded[file.sha256], self.submission.files[-1].location)

    def _is_equal(self, rows: Relation) -> bool:
        sound = f"(SELECT * FROM {self.tested.rows} WHERE _failed IS NULL)"
        return not (_lacks(self.engine, rows, sound) or _lacks(self.engine, sound, rows))

    def _with_the_same_rows(self, published: Attempt) -> Archived | None:
        """An earlier file that the last one repeats in other bytes, as when it is packed or encrypted again."""
        earlier = {
            attempt.profile.fingerprint: attempt.delivery.files[-1]
            for attempt in self.attempts
            if attempt.verdict == "accepted" and attempt.number < published.number and attempt.profile
            if published.profile and attempt.profile.fingerprint != published.profile.fingerprint
        }
        mine = rows_fingerprint(self.engine, self.tested.rows) if earlier else ""
        return earlier.get(mine) if mine else None


def _parts(submission: Submission) -> Finding | None:
    """Names such as `_1of2` and `_2of2` say that neither file is the whole day."""
    *earlier, last = submission.files
    if not (mine := PART_OF.search(last.name)):
        return None
    for file in earlier:
        if (theirs := PART_OF.search(file.name)) and theirs[2] == mine[2] and theirs[1] != mine[1]:
            message = (
                f"{file.name} and {last.name} are named as parts of the day, but under `later_files: replace` only the"
                " last file counts. Ask for the whole day in one file. If days now come in parts, remove that setting"
                " and replay the day."
            )
            return failed("manifest", message)
    return None


def _lacks(engine: Engine, old: Relation, new: Relation) -> int:
    """How many of the old rows are not among the new ones with the same values."""
    was, now = (f"(SELECT CAST(NULL AS BIGINT) AS _key, {sql.CONTENT} FROM {rows})" for rows in (old, new))
    return lost_rows(engine, was, now)


def _is_named_later(name: str, last: str) -> bool:
    """Names that differ only in a counter or a time are in order."""
    is_marked = any(corrects(name)) or claims_to_correct(name, last)
    return is_marked and not last.startswith(stem_of(name)) and _form(name) != _form(last)


def _form(name: str) -> str:
    return uncounted(stem_of(name))
