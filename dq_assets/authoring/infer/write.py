"""A study of samples as a contract that a person can read and edit."""

from typing import Any

from dq_assets.authoring.infer.learned import Study
from dq_assets.authoring.yaml_text import comment, flow
from dq_assets.findings import plural

WIDEST_ALIGNED = 28
_REMARKS = {
    "encoding": "check that accented values look right",
    "null_values": "these mean null in every column without a list of its own",
    "weekdays": "no sample is from another day",
    "decimal": "the decimal mark",
    "later_files": "a later file of a day corrects the earlier ones",
    "preamble": "the header record; fields count from 1",
    "footer": "the last line, which is no row",
    "allow_empty": "a sample has a trailer and no rows",
    "member": "this feed's files within each zip or tar",
    "records": "the list of records in each file's object",
    "outer_columns": "these stand beside that list, and each record gets their value",
    "ignore_lines": "every file has such lines, which are no rows",
    "decrypt": "your private PGP key",
    "ignore_sheets": "these are no part of the table",
    "unquoted_escapes": "whether `escape` also counts outside quotes",
    "trim": "some texts are padded with spaces",
}


def contract_text(feed: str, study: Study, landing: dict[str, Any]) -> str:
    """`landing` has the keys of `delivery` that say where and when files arrive."""
    heading = [
        comment(f"Inferred from {plural(study.rows, 'row')} in {plural(study.files, 'file')}."),
        comment("It has no bounds on values, because samples cannot show where the real ones are. Add those you know."),
        f"name: {flow(feed)}",
        'version: "1.0"',
    ]
    sections = [heading, _delivery(feed, landing | study.delivery), _columns(study), _rows(study), _days(study)]
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _line(key: str, value: Any, remark: str = "", width: int = 0) -> str:
    return f"{flow(key) + ':':<{width}} {flow(value)}" + (f"   {comment(remark)}" if remark else "")


def _delivery(feed: str, keys: dict[str, Any]) -> list[str]:
    remarks = _REMARKS | {"manifest": "a day is judged as soon as it has a file" * (keys.get("manifest") == "none")}
    lines = [] if "files" in keys else [f'# files: "landing/{feed}/{{day}}/*"   # the default']
    lines += [_line(key, value, remarks.get(key, "")) for key, value in keys.items()]
    lines.append(_line("timezone", "UTC", "of days, and of times written without an offset"))
    return ["delivery:", *(f"  {line}" for line in lines)]


def _columns(study: Study) -> list[str]:
    width = min(max(len(flow(name)) for name in study.columns) + 1, WIDEST_ALIGNED)
    lines = ["columns:"]
    for name, keys in study.columns.items():
        single = {"format": keys["format"][0]} if len(keys.get("format", [])) == 1 else {}
        lines.append("  " + _line(name, keys | single, study.remarks.get(name, ""), width))
    return lines


def _rows(study: Study) -> list[str]:
    if study.key:
        lines = [_line(study.key.kind, study.key.setting, study.key.reason)]
    else:
        lines = [comment("deduplicate: {key: […]}   # no columns were found that tell the rows apart")]
    if study.times.event:
        lines.append(_line("event_time", study.times.event, "shows late rows, and a clock that has shifted"))
    if study.times.arrival:
        lines.append(_line("arrival_time", study.times.arrival, "copies of a row may differ in this"))
    return lines


def _days(study: Study) -> list[str]:
    lines = [_line("shares", study.shares, "holds a day on which one of its groups goes quiet")] if study.shares else []
    if study.times.newest:
        # It is left off because `dq check` measures it from now, when the samples may be months old.
        freshness = {"column": study.times.newest, "max_age_hours": 24}
        lines.append(comment(_line("freshness", freshness, "holds a day whose rows are all old")))
    if study.on_failure:
        lines.append(_line("on_failure", study.on_failure, "it would hold ordinary days of this feed"))
    if not study.dated:
        return [*lines, comment("holidays: [US]   # so that a quiet holiday is not held")]
    remark = "no file is due on these; add your country, such as US"
    new_year = "With any entry, other days from 24 December to 2 January may have fewer rows, but are still due."
    return [*lines, _line("holidays", study.holidays, remark), comment(new_year)]
