"""A column's signals. Each is the share of rows that pass some test, on the day and on each day of its baseline."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from statistics import median

from dq_assets.checks.baseline.cuts import UNIT_FACTOR, cuts, middle, nears_zero
from dq_assets.checks.baseline.days import FIRST_DAYS, NEW_NORMALS
from dq_assets.checks.baseline.looks import CHANGES, MOST_COMMON, TRAITS, Cell, Looks, digest, shape
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.findings import plural

# The smallest rise that holds a day. What the business itself can change needs more than what only a fault does.
LEAST = 0.1
LEAST_NULL = 0.2
# For a word that stands where the nulls were. The sampling error then asks for about three rows.
LEAST_NULL_WORD = 0.001
LEAST_NEW = 0.2
LEAST_UNEXPLAINED = 0.3
LEAST_GONE = 0.1
LEAST_STUCK = 0.3
LEAST_MIX = 0.5
LEAST_CHANGED = {"leapt": 0.06, "fell": 0.12, "rose": 0.25, "changed": 0.4}
# A column has one value for the whole day, such as the month or a batch's name, if that has this share.
LABEL_SHARE = 0.98
DOMINANT_SHARE = 0.8
# A column has gaps where it lacks some of at least this many numbers, each usually with this share and these rows.
STEADY_VALUES = 5
STEADY_SHARE = 0.03
STEADY_ROWS = 20
# The traits that no weekday and no new batch explains.
PLAIN = ("padded", "garbled", "rounded", "float", "null_word", "lower", "upper")
# Nor does a weekday put so many of the times at midnight, or months away.
NEARLY_ALL, MOST = 0.98, 0.5
# On an idle weekend, numbers may be nearly so many times smaller.
IDLE_FACTOR = 500


@dataclass(frozen=True)
class Signal:
    name: str
    # Completes "a third of the values …". It quotes no value.
    words: str
    # Picks the odd values, where a value alone shows that it is one.
    test: Callable[[Cell], bool] | None
    observed: float
    past: list[tuple[PastDay, float]]
    # How many independent rows the share is of.
    rows: float
    least: float = LEAST
    # Whether it may hold a day, and whether it may on a weekday that the baseline does not have yet.
    holds: bool = True
    any_weekday: bool = False
    # The column that the values no longer go with.
    partner: str = ""


class Signals:
    """`days` all have the column in today's form. `restart` is the day, if any, that was made its new normal."""

    def __init__(self, column: str, day: date, profile: Profile, days: list[PastDay], restart: PastDay | None) -> None:
        self._column, self._profile, self._today, self._restart = column, profile, profile.looks[column], restart
        self._day, self._days = day, [(past, past.profile.looks[column]) for past in days]
        self._filled = [(past, looks) for past, looks in self._days if looks.count]

    def __iter__(self) -> Iterator[Signal]:
        """Those that name a fault most plainly come first."""
        nulls = self._rebased([(past, looks.null) for past, looks in self._days])
        yield Signal(
            "null", "are null", lambda value: value is None, self._today.null, nulls, self._profile.sampled, LEAST_NULL
        )
        if not (self._today.count and self._filled):
            return
        yield from self._traits()
        if self._is_label:
            yield from self._unit()
            return
        yield from self._mix()
        yield from self._sizes()
        yield from self._new_values()
        yield from self._gone()
        yield from self._changes()
        yield from self._relation()

    @cached_property
    def _is_label(self) -> bool:
        """Whether it is one value for the day. If that value has never changed and still leads, others stand out."""
        if median(looks.top for _, looks in self._filled) < LABEL_SHARE:
            return False
        leading = {next(iter(looks.common), "") for looks in [self._today, *(looks for _, looks in self._filled)]}
        return self._today.top >= 0.9 or len(leading) > 1 or self._today.form == "time"

    @cached_property
    def _since_restart(self) -> list[tuple[PastDay, Looks]]:
        return [(past, looks) for past, looks in self._filled if not self._restart or past.day >= self._restart.day]

    @cached_property
    def _moves_as_one(self) -> bool:
        """Whether one value dominates both the day and its baseline, as a version does until the next one comes."""
        return min(self._today.top, median(looks.top for _, looks in self._filled)) >= DOMINANT_SHARE

    @cached_property
    def _has_codes(self) -> bool:
        """Whether the values are such as versions, campaigns or customers, of which new ones keep coming."""
        return self._today.form == "id" or median(looks.traits.get("digit", 0) for _, looks in self._filled) > 0.5

    @cached_property
    def _one_off(self) -> list[PastDay]:
        """The day of a lasting change differs from the one before as no other need. Two such days are a habit."""
        check = f"{self._column}.values"
        taught = [day for day, _ in self._filled if day.standing in NEW_NORMALS and check in day.profile.doubted]
        return taught if len(taught) == 1 and taught[0].standing == "new_normal" else []

    def _signal(
        self, name: str, words: str, test: Callable[[Cell], bool] | None, share: Callable[[Looks], float], least: float
    ) -> Signal:
        past = self._rebased([(day, share(looks)) for day, looks in self._filled])
        return Signal(
            name, words, test and partial(_filled_and, test), share(self._today), past, self._today.count, least
        )

    def _rebased(self, shares: list[tuple[PastDay, float]]) -> list[tuple[PastDay, float]]:
        """Move the shares before a new normal to its level. One that was restless is not moved down."""
        restart = self._restart
        before = [share for past, share in shares if restart and past.day < restart.day]
        new = next((share for past, share in shares if past is restart), None)
        if not before or new is None or not (new > max(before) or max(before) - min(before) < LEAST):
            return shares
        step = new - median(before)
        return [(past, share + step * (index < len(before))) for index, (past, share) in enumerate(shares)]

    def _traits(self) -> Iterator[Signal]:
        form = self._today.form
        if self._is_label and form == "number":
            # A flag or a weekday's number is zero on some days and not on others.
            return
        for name, trait in TRAITS[form].items():
            has = self._signal(name, trait.has, trait.test, partial(_trait_share, name), LEAST)
            if name in ("whole", "fraction"):
                has = replace(has, rows=has.rows * (1 - self._today.traits.get("zero", 0)))
            found = [has]
            if trait.lacks:
                lacks = self._signal(f"no_{name}", trait.lacks, None, partial(_lacking_share, name), LEAST)
                found.append(replace(lacks, test=partial(_filled_and_not, trait.test)))
            for signal in found:
                if self._is_no_sign(name, signal.observed):
                    continue
                # A trait that ordinary values have follows the mix of the day, such as which customers bought.
                habitual = median(share for _, share in signal.past) >= 0.02
                is_plain = self._is_plain(name, signal.observed, habitual)
                least = LEAST_NEW if habitual else LEAST_NULL_WORD if is_plain and name == "null_word" else LEAST
                yield replace(signal, least=least, any_weekday=is_plain, holds=name in PLAIN or not self._is_label)

    def _is_no_sign(self, trait: str, observed: float) -> bool:
        """A temperature may change sign, a few ids may all end in zero, and a version may go from 127.1 to 128.0."""
        if trait == "negative":
            return nears_zero([looks.sizes for _, looks in self._since_restart if looks.sizes])
        if trait == "rounded":
            return observed < MOST or self._today.top > LEAST
        return trait == "float" and any(digest("9.9") in looks.shapes for _, looks in self._filled)

    def _is_plain(self, trait: str, observed: float, habitual: bool) -> bool:
        """Whether a weekday that has not been seen yet would hardly explain it."""
        if trait == "rounded":
            # A tenth of sound ids end in zero.
            return True
        if trait == "midnight":
            # A weekend may have nothing but the night's batch.
            is_full = self._profile.rows >= min(day.profile.rows for day, _ in self._days) / 2
            return observed >= NEARLY_ALL and is_full and not habitual
        # `None` may be a new category, unless it stands where the nulls were.
        fills_nulls = 2 * self._today.null < median(looks.null for _, looks in self._days)
        return trait in PLAIN and not habitual and (trait != "null_word" or fills_nulls)

    def _has_moved_by(self, down: float, up: float) -> bool:
        """Whether the median is so many times smaller or larger than on any earlier day."""
        seen = [abs(middle(looks.sizes)) for _, looks in self._since_restart if looks.sizes]
        if not (self._today.form == "number" and self._today.sizes and seen):
            return False
        return not min(seen) / down < abs(middle(self._today.sizes)) < max(seen) * up

    def _unit(self) -> Iterator[Signal]:
        if self._has_moved_by(UNIT_FACTOR, UNIT_FACTOR):
            words = f"are {UNIT_FACTOR} times larger or smaller than on any earlier day"
            past = [(day, 0.0) for day, looks in self._since_restart if looks.sizes]
            yield Signal("unit", words, bool, 1, past, self._today.count)

    def _sizes(self) -> Iterator[Signal]:
        today, days = self._today, [(past, looks.sizes) for past, looks in self._since_restart if looks.sizes]
        rows = today.count * (1 - today.traits.get("zero", 0))
        has_another_unit = self._has_moved_by(IDLE_FACTOR, UNIT_FACTOR)
        for cut in cuts(today.form, [sizes for _, sizes in days]) if today.sizes and days else []:
            if observed := cut.share(today.sizes):
                past = [(day, cut.share_past_edge(sizes)) for day, sizes in days]
                test = partial(_filled_and, cut.passed_by)
                is_plain = observed >= MOST if today.form == "time" else has_another_unit
                yield Signal(cut.name, cut.words, test, observed, past, rows, holds=cut.holds, any_weekday=is_plain)

    def _gone(self) -> Iterator[Signal]:
        """Whole numbers that are scaled or rounded leave gaps, however restless their level is."""
        days = self._since_restart
        seen = Counter(value for _, looks in days for value in looks.common)
        steady = [value for value, count in seen.items() if count >= 0.9 * len(days)]
        usual = {value: median(looks.common.get(value, 0) for _, looks in days) for value in steady}
        # A value must be well above what a profile leaves out, or chance alone would make it absent.
        listed = self._today.common.values()
        floor = max(STEADY_SHARE, STEADY_ROWS / self._today.count, 2 * min(listed) if len(listed) >= MOST_COMMON else 0)
        usual = {value: share for value, share in usual.items() if share >= floor}

        def gone(looks: Looks) -> list[float]:
            return [share for value, share in usual.items() if value not in looks.common]

        if self._today.form == "number" and len(usual) >= STEADY_VALUES and len(gone(self._today)) > 1:
            words, past = (
                "would usually be numbers that are now rare or absent",
                [(d, sum(gone(looks))) for d, looks in days],
            )
            test = partial(_filled_and, lambda value: digest(value) not in usual)
            yield Signal("gone", words, test, sum(gone(self._today)), past, self._today.count, LEAST_GONE)

    def _new_values(self) -> Iterator[Signal]:
        kinds: list[tuple[str, str, Callable[[Looks], dict[str, float]], Callable[[Cell], str]]] = [
            ("new_shape", "have a new format", lambda looks: looks.shapes, lambda text: digest(shape(text))),
            ("new_value", "are values that were rare or unknown before", lambda looks: looks.common, digest),
        ]
        for name, words, shares, digest_of in kinds:
            known, past = set[str](), []
            for index, (day, looks) in enumerate(self._filled):
                # On the first days nearly everything is new.
                if index >= min(max(len(self._filled) // 2, 1), 7) and day not in self._one_off:
                    past.append((day, sum(share for value, share in shares(looks).items() if value not in known)))
                known.update(shares(looks))
            new = {value: share for value, share in shares(self._today).items() if value not in known}
            always_new = name == "new_value" and self._has_codes and any(share > LEAST for _, share in past)
            if new and not always_new:
                test = partial(_filled_and, partial(_has_digest, digest_of, set(new)))
                holds = name == "new_shape" or not (self._moves_as_one or self._has_codes)
                yield Signal(name, words, test, sum(new.values()), past, self._today.count, LEAST_NEW, holds)

    def _mix(self) -> Iterator[Signal]:
        today = self._today
        commonest = max(today.common, key=today.common.__getitem__, default="")
        test = partial(_has_digest, digest, {commonest}) if commonest else None
        least = LEAST_NEW if median(looks.top for _, looks in self._filled) < LEAST else LEAST_STUCK
        yield self._signal("stuck", "are one and the same", test, lambda looks: looks.top, least)
        if commonest and any(commonest in looks.common for _, looks in self._filled):
            words = "are a value that is usually far less common"
            signal = self._signal("mix", words, test, lambda looks: looks.common.get(commonest, 0), LEAST_MIX)
            always = all(commonest in looks.common for _, looks in self._filled)
            yield replace(signal, holds=always and today.top < LABEL_SHARE)

    def _changes(self) -> Iterator[Signal]:
        if not (today := self._profile.changes):
            return
        days = [(day, day.profile.changes) for day, _ in self._filled if day not in self._one_off]
        for name, observed in today.shares.get(self._column, {}).items():
            # More keys change over more days.
            past = [
                (day, min(changes.shares[self._column][name] * max(today.days / changes.days, 1), 1))
                for day, changes in days
                if changes and name in changes.shares.get(self._column, {})
            ]
            words = f"{CHANGES[name]} {plural(today.days, 'day')} before"
            if len(past) >= FIRST_DAYS - 1:
                yield Signal(
                    name, words, None, observed, past, today.rows, LEAST_CHANGED[name], self._follows_sound_day
                )

    @property
    def _follows_sound_day(self) -> bool:
        """A return to the right values is as large a change as the fault was."""
        changes = self._profile.changes
        return bool(changes and (self._day - self._days[-1][0].day).days == changes.days)

    def _relation(self) -> Iterator[Signal]:
        past = [(day, looks.unexplained) for day, looks in self._filled if looks.unexplained is not None]
        partners = Counter(looks.partner for _, looks in self._since_restart if looks.partner)
        if self._today.unexplained is not None and partners and len(past) >= 0.9 * len(self._filled):
            partner, fewest = partners.most_common(1)[0][0], min(looks.count for _, looks in self._filled)
            # The fewer the rows, the fewer have another that is like them, and the looser any relation seems.
            if partner in self._today.untried or 2 * self._today.count < fewest:
                return
            words = f"do not go with their row's {partner}"
            observed, rows = self._today.unexplained, self._today.count
            past = sorted(self._rebased(past), key=lambda pair: pair[1])
            signal = Signal("unrelated", words, None, observed, past, rows, LEAST_UNEXPLAINED, partner=partner)
            yield signal
            # A loose relation nearly vanishes on a few ordinary days. Beside all the others, its loss still warns.
            yield replace(signal, past=past[: len(past) - len(past) // 10], holds=False)


def _trait_share(name: str, looks: Looks) -> float:
    """Zero is neither whole nor a fraction, or fewer zeros would count as more of those."""
    among = 1 - looks.traits.get("zero", 0) if name in ("whole", "fraction") else 1
    return min(looks.traits.get(name, 0) / among, 1) if among else 0


def _lacking_share(name: str, looks: Looks) -> float:
    return 1 - looks.traits.get(name, 0)


def _has_digest(digest_of: Callable[[Cell], str], digests: set[str], value: Cell) -> bool:
    return digest_of(value) in digests


def _filled_and(test: Callable[[Cell], bool], value: Cell) -> bool:
    return value is not None and test(value)


def _filled_and_not(test: Callable[[Cell], bool], value: Cell) -> bool:
    return value is not None and not test(value)
