"""What a column's name suggests, and when two spellings of it name the same column."""

import re
import unicodedata
from collections.abc import Iterable

IDENTIFIER = {"id", "uuid", "guid", "key", "ref", "reference", "no", "nr", "number", "code", "sku", "serial"}
_EXPORTING = {"export", "exported", "extract", "extracted", "ingested", "ingestion", "synced", "etl"}
_SENDING = _EXPORTING | {"batch", "file", "filename", "load", "loaded", "sent", "generated", "attempt", "retry", "run"}
_THINGS = {"sku", "product", "item", "stock", "article", "customer", "client", "user", "account", "member", "store"}
_THINGS |= {"shop", "vendor", "supplier", "employee", "card", "device", "vehicle", "patient", "person", "guest"}
_THINGS |= {"pupil", "student", "staff", "worker", "driver", "tenant", "subscriber", "donor", "player", "visitor"}
_RECORDS = {"event", "message", "transaction", "txn", "request", "record", "uuid", "guid"}
_CHANGING = ("upd", "modif", "modstamp", "lastmod", "chang", "edit", "amend", "revis", "geaendert", "geändert")
_WHEN = {"at", "on", "date", "dt", "time", "ts", "timestamp", "datetime", "utc"}
_OF_STATISTICS = {"sex", "gender", "age", "ethnicity", "race", "nationality", "citizenship", "education", "marital"}
_OF_STATISTICS |= {"population", "geo", "indicator", "geschlecht", "alter", "altersgruppe", "sexe", "sexo"}
_OF_TRADE = {"sale", "revenue", "amount", "click", "impression", "spend", "cost", "qty", "quantity", "order", "umsatz"}
_TRANSPORT = {"kafka", "kinesis", "pubsub", "sqs", "airbyte", "fivetran", "dlt", "sdc"}
_WHICH = {"id", "no", "nr", "number", "name", "source"}


def fold(name: str) -> str:
    """`Account ID`, `accountId` and `account_id` fold alike. Signs such as `%` and `$` still tell names apart."""
    return re.sub(r"[\s_\-./\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("#")


def words(name: str) -> set[str]:
    """`accountId`, `Account ID` and `account_id` have the same."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def names_an_id(name: str) -> bool:
    joined = re.search(r"[a-z]{3}(ID|nummer|number)$|(order|user|event|account|customer|transaction)id$", name)
    return bool(words(name) & IDENTIFIER or joined) and not words(name) & {"of", "num", "zip", "postal", "post"}


def names_a_thing(name: str) -> bool:
    """Whether the column is about something that lasts, as `customer_id` is, and so comes again in other events."""
    return bool(words(name) & _THINGS)


def names_an_entry(name: str) -> bool:
    """Whether it is the id of something that happens once, as `order_id` is."""
    return names_an_id(name) and not names_a_thing(name)


def names_a_period(name: str) -> bool:
    """Whether a number in it says when, as in `fiscal_year`, and not how much, as in `sales_this_year`."""
    periods = {"year", "yr", "quarter", "qtr", "month", "mon", "week", "wk", "period", "hour"}
    return bool(words(name) & periods) and words(name) <= {*periods, "fiscal", "calendar", "iso", "report", "of", "day"}


def names_a_source(name: str) -> bool:
    """Whether it says whose a whole file's records are, as `store_id` and `country` do."""
    places = {"store", "shop", "site", "branch", "location", "region", "country", "market"}
    return bool(words(name) & {*places, "account", "merchant", "tenant", "company"})


def names_the_record(name: str) -> bool:
    """Whether an id is the row's own by its name, as `id` and `event_id` are. `order_id` may be that of several."""
    return names_an_id(name) and (words(name) == {"id"} or bool(words(name) & _RECORDS))


def names_a_change(name: str) -> bool:
    return any(word.startswith(_CHANGING) for word in words(name))


def names_the_export(name: str) -> bool:
    """Whether a column can only say when its row was exported, as `exported_at` and `_fivetran_synced` do."""
    said = words(name)
    return bool(said & _EXPORTING) and (name.startswith("_") or (bool(said & _WHEN) and said <= _EXPORTING | _WHEN))


def names_the_sending(name: str) -> bool:
    """Whether a column may say how its row was sent, as `batch_id` and `source_file` may, but not `batch_size`."""
    said = words(name)
    return bool(said & _SENDING) and said <= _SENDING | _WHEN | _WHICH


def names_a_row_version(name: str) -> bool:
    """Whether it gets a new value with each change of its row, and need not rise."""
    return fold(name) in {"rowversion", "etag", "rowhash", "recordhash", "hashdiff"}


def of_the_transport(names: Iterable[str]) -> list[str]:
    """The columns that a queue or a loader fills afresh when it sends the same row again."""
    folded = {name: fold(name) for name in names}
    own = {"partition", "offset"} if {"partition", "offset"} <= {*folded.values()} else set()
    own |= {"deliveryid", "webhookid", "attemptid", "messageid"} if "eventid" in folded.values() else set()
    return [name for name in folded if folded[name] in own or words(name) & _TRANSPORT]


def names_a_state(name: str) -> bool:
    """Whether a later sending may change it in every row, as from `pending` to `posted`."""
    return bool(words(name) & {"status", "stage", "version", "revision", "currency", "unit", "flag", "final"})


def name_observations(names: Iterable[str]) -> bool:
    """Whether these are the columns of SDMX, the format of statistical offices, in which `Total` is a category."""
    return "obsvalue" in map(fold, names)


def may_name_statistics(names: Iterable[str]) -> bool:
    """Whether these may be the columns of statistics, which list `Total` as a category, as well as of a report."""
    said = {word.removesuffix("s") for name in names for word in words(name)}
    return bool(said & _OF_STATISTICS) and not said & _OF_TRADE
