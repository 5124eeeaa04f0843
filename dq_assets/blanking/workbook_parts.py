"""The places in a workbook, apart from its rows, where a cell's value is kept: strings, comments, links and caches."""

import html
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from dq_assets.blanking.search import Search
from dq_assets.blanking.sheet import CELL, rows_of
from dq_assets.blanking.stand_ins import WORD
from dq_assets.blanking.xml_text import ATTRIBUTE, attribute, element, rebuilt, text_of, without

# Elements and attributes that hold what people wrote. The others hold the workbook's structure.
_TEXTS = (
    "t|text|author|definedName|formula|formula1|formula2|(?:odd|even|first)(?:Header|Footer)|creator|lastModifiedBy"
    "|title|subject|description|keywords|category|Company|Manager|lpwstr|bstr"
)
_ATTRIBUTES = {
    "display",
    "tooltip",
    "displayName",
    "userId",
    "userName",
    "prompt",
    "promptTitle",
    "error",
    "descr",
    "n",
}
_NAMED = {"filter": "val", "customFilter": "val", "tableColumn": "name", "cacheField": "name", "userInfo": "name"}
_CACHES = "strCache|numCache|multiLvlStrCache|strDim|numDim"
_RANGES = dict.fromkeys(["minValue", "maxValue", "minDate", "maxDate"])


@dataclass
class Parts:
    """A workbook's XML files by name, which are edited in place."""

    xml: dict[str, str]
    search: Search

    def links(self, name: str) -> dict[str, str]:
        """The parts that a part refers to, by the id of the link."""
        found = element("Relationship").finditer(self.xml.get(_links_of(name), ""))
        return {attribute(link, "Id") or "": _target(name, link) for link in found}

    def clear_beside(self, sheet: str, rows: Collection[int]) -> None:
        """Take out the comments and links of the rows."""

        def within(found: re.Match[str]) -> bool:
            return all(row in rows for row in rows_of(attribute(found, "ref")))

        gone = {attribute(link, "id") for link in element("hyperlink").finditer(self.xml[sheet]) if within(link)}
        xml = without(self.xml[sheet], "hyperlink", within)
        self.xml[sheet] = without(xml, "hyperlinks", lambda links: "<" not in (links["inner"] or ""))
        gone -= {attribute(link, "id") for link in element("hyperlink").finditer(xml)}
        for name in self.links(sheet).values():
            if name in self.xml:
                self.xml[name] = element("comment|threadedComment").sub(
                    lambda comment: _emptied(comment) if within(comment) else comment[0], self.xml[name]
                )
        if (links := _links_of(sheet)) in self.xml:
            self.xml[links] = without(self.xml[links], "Relationship", lambda link: attribute(link, "Id") in gone)

    def clear_unused_strings(self, name: str, sheets: Collection[str], any_unused: bool) -> None:
        """Each keeps its place, since cells refer to strings by number. Without `any_unused`, only the values go."""
        cells = (cell for sheet in sheets for cell in CELL.finditer(self.xml[sheet]))
        shared = (cell for cell in cells if re.search(r"""\bt\s*=\s*["']s["']""", cell["attributes"]))
        used = {text_of(without(cell["inner"] or "", "f")).strip() for cell in shared}
        numbers = count()

        def kept(string: re.Match[str]) -> str:
            if str(next(numbers)) in used or not (text := text_of(string["inner"])):
                return string[0]
            return rebuilt(string, f"<{string['prefix']}t/>") if any_unused or self.search.has(text) else string[0]

        self.xml[name] = element("si").sub(kept, self.xml[name])

    def clear_caches(self, all_of_them: bool) -> None:
        """Charts and pivot tables keep copies of cells. Excel makes them again when it opens the workbook."""
        pivots = [name for name in self.xml if "pivotcache" in name.lower() and not name.endswith(".rels")]
        if all_of_them or any(map(self.has_value, pivots)):
            for name in pivots:
                xml = element("pivotCacheRecords").sub(lambda records: rebuilt(records, "", count="0"), self.xml[name])
                xml = element("sharedItems").sub(_made_up_items, xml)
                self.xml[name] = element("pivotCacheDefinition").sub(
                    lambda cache: rebuilt(cache, cache["inner"] or "", refreshOnLoad="1"), xml
                )
        for name, xml in self.xml.items():
            if "chart" in name.lower() and (all_of_them or self.has_value(name)):
                self.xml[name] = element(_CACHES).sub(lambda cache: without(cache[0], "pt"), xml)
            elif "externallink" in name.lower():
                self.xml[name] = without(xml, "row", lambda row: self.search.has(_spaced(row[0])))

    def overwrite_values(self, name: str) -> None:
        """Overwrite each text and attribute that has a value. Rows and shared strings are left to their own rules."""
        if not self.has_value(name):
            return

        def whole(found: re.Match[str]) -> str:
            if not self.search.has(text_of(found["inner"])):
                return found[0]
            return element("t").sub(lambda run: rebuilt(run, ""), found[0])

        def text(found: re.Match[str]) -> str:
            is_leaf = "<" not in (found["inner"] or "")
            if is_leaf and self.search.has(text_of(found["inner"])):
                return rebuilt(found, "" if found["tag"].endswith(("Header", "Footer")) else WORD)
            return found[0] if is_leaf else rebuilt(found, element(_TEXTS).sub(text, found["inner"]))

        def attributes(tag: re.Match[str]) -> str:
            def value(pair: re.Match[str]) -> str:
                is_link = pair[1] == "Target" and "External" in tag[0]
                is_text = is_link or pair[1] in _ATTRIBUTES or _NAMED.get(tag[1]) == pair[1]
                return f'{pair[1]}="{WORD}{next(numbers)}"' if is_text and self.search.has(pair[2][1:-1]) else pair[0]

            return ATTRIBUTE.sub(value, tag[0])

        numbers = count(1)
        before, rows, after = _around_rows(self.xml[name])
        sides = [element(_TEXTS).sub(text, element("comment|p").sub(whole, side)) for side in (before, after)]
        before, after = (
            re.sub(r"""<(?:\w+:)?(\w+)\s(?:"[^"]*"|'[^']*'|[^>"'])*>""", attributes, side) for side in sides
        )
        self.xml[name] = before + rows + after

    def has_value(self, name: str) -> bool:
        """Outside its rows. Short numbers and references are the workbook's structure, whatever they equal."""
        before, _, after = _around_rows(self.xml[name])
        xml = before + after
        values = [html.unescape(value[1:-1]) for key, value in ATTRIBUTE.findall(xml) if not key.startswith("xmlns")]
        texts = [*values, *map(text_of, re.findall(">([^<]+)<", xml))]
        texts += [text_of(found["inner"]) for found in element("comment|p").finditer(xml)]
        structure = re.compile(r"[-0-9.]{0,5}|(?:[A-Z$]+[0-9]+:?)+|http://schemas\..*")
        return bool(self.search.among([text for text in texts if not structure.fullmatch(text)]))

    def drop(self, name: str) -> None:
        """Take out every mention of a part."""
        for other, xml in self.xml.items():
            if other.endswith(".rels"):
                owner = posixpath.join(posixpath.dirname(posixpath.dirname(other)), "part")
                links = [link[0] for link in element("Relationship").finditer(xml) if _target(owner, link) == name]
                self.xml[other] = xml.replace(links[0], "") if links else xml
            elif other == "[Content_Types].xml":
                self.xml[other] = without(xml, "Override", lambda entry: attribute(entry, "PartName") == f"/{name}")


def _around_rows(xml: str) -> tuple[str, str, str]:
    start, end = re.search(r"<(\w+:)?sheetData\b", xml), xml.rfind("sheetData>")
    end += len("sheetData>")
    return (xml[: start.start()], xml[start.start() : end], xml[end:]) if start and end > start.end() else (xml, "", "")


def _spaced(xml: str) -> str:
    return text_of(xml.replace("<", "\n<"))


def _links_of(name: str) -> str:
    folder, file = posixpath.split(name)
    return posixpath.join(folder, "_rels", f"{file}.rels")


def _target(owner: str, link: re.Match[str]) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(owner), attribute(link, "Target") or "")).lstrip(
        "/"
    )


def _emptied(comment: re.Match[str]) -> str:
    """The comment stays, because a drawing has its box."""
    x = comment["prefix"]
    return rebuilt(comment, f"<{x}text/>")


def _made_up_items(items: re.Match[str]) -> str:
    """A pivot table refers to its items by number, so there are as many as before, and no two are alike."""
    numbers = count(1)

    def made_up(item: re.Match[str]) -> str:
        number, kind = next(numbers), item["tag"].removeprefix(item["prefix"])
        values = {"s": f"{WORD} {number}", "n": str(number), "d": f"{1900 + number % 8000}-01-01T00:00:00"}
        return f'<{item["tag"]} v="{values[kind]}"/>'

    return rebuilt(items, element("s|n|d").sub(made_up, items["inner"] or ""), **_RANGES)
