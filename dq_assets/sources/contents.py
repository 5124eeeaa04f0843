"""What a delivered file holds for a feed: the plaintext of an encrypted file, or its members of a bundle."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from dq_assets.file_names import in_order
from dq_assets.readers import Source, limits
from dq_assets.readers.bundles import Member, matches, some_names
from dq_assets.readers.model import Unreadable
from dq_assets.readers.pgp import Keyring, is_encrypted
from dq_assets.readers.unpack import ENDINGS, PGP_ENDINGS, Allowance, members_of, unpack_fully


@dataclass(frozen=True)
class Content:
    """One table's file, in a scratch folder."""

    # Its path within the bundle. None if the delivered file is no bundle.
    member: str | None
    # As the producer had it before bundling or encrypting it, which is what a manifest may describe.
    original: Path
    # Decrypted and unpacked.
    plain: Path
    encrypted: bool


@dataclass(frozen=True)
class Contents:
    tables: list[Content]
    # The delivered file after decryption, or else that file itself.
    decrypted: Path
    # The names of all the bundle's members, other feeds' too.
    members: list[str] = field(default_factory=list)


def without_packing(name: str) -> str:
    """`a.csv` for `a.csv.gz.pgp`."""
    stem, dot, ending = name.rpartition(".")
    return without_packing(stem) if stem and (dot + ending).lower() in ENDINGS else name


def plaintext_name(name: str) -> str:
    """`a.csv` for `a.csv.pgp`."""
    return name.rpartition(".")[0] if Path(name).suffix.lower() in PGP_ENDINGS else name


def member_names(bundle: str, member: str) -> list[str]:
    """How a manifest may name a member: under its bundle, by its path, or by its name alone."""
    return [f"{bundle}/{member}", f"{plaintext_name(bundle)}/{member}", member, member.rpartition("/")[2]]


def is_wanted(name: str, pattern: str) -> bool:
    """`orders*.csv` also takes `orders_2.csv.gz`, which would otherwise be left out in silence."""
    return matches(name, pattern) or matches(without_packing(name), pattern)


def open_file(source: Source, pattern: str | None, keyring: Keyring, folder: Path) -> Contents:
    """Write to `folder` the members that match the `pattern` or, with none, the file's one table."""
    contents = extract(source, None if pattern is None else lambda name: is_wanted(name, pattern), keyring, folder)
    if pattern is None:
        return contents
    if not contents.tables:
        raise Unreadable(
            f"has no member that matches `{pattern}`. It has {some_names(contents.members) or 'no files'}. "
            "Ask for the file again, or correct `delivery.member`."
        )
    # The table may also come by itself, as it did before the producer began to bundle it.
    if contents.tables[0].member is None and not is_wanted(source.name, pattern):
        raise Unreadable(
            f"is {'not a zip or tar' if contents.decrypted.stat().st_size else 'empty'}, so it has no `{pattern}`. "
            "Ask for the file again, or make `delivery.files` match only the bundles."
        )
    return contents


def extract(source: Source, wanted: Callable[[str], bool] | None, keyring: Keyring, folder: Path) -> Contents:
    """However many layers the file has, none may grow past the limit for a file of its delivered size."""
    limit = limits.unpacked_size(source.path.stat().st_size)
    packed, deciphered, unpacked = Allowance(limit), Allowance(limit), Allowance(limit)

    def decrypted(path: Path, allowance: Allowance) -> Path:
        return keyring.decrypt(path, _new(folder) / "decrypted", allowance) if is_encrypted(path) else path

    def taken(member: Member) -> Content:
        original = packed.write(member.chunks(), _new(folder) / "member")
        try:
            inner = decrypted(original, deciphered)
            plain = unpack_fully(inner, original.parent, unpacked)
        except Unreadable as reason:
            raise Unreadable(f"has {member.name}, which {reason}") from None
        return Content(member.name, original, plain, whole != source.path or inner != original)

    whole = decrypted(source.path, Allowance(limit))
    if wanted:
        with members_of(whole, _new(folder), Allowance(limit)) as members:
            if members is not None:
                chosen = [member for member in members if wanted(member.name)]
                _refuse_namesakes(chosen)
                # In the archive's own order, so that it is read from start to end.
                found = {member.name: taken(member) for member in chosen}
                ordered = [found[name] for name in in_order(dict.fromkeys(found, whole))]
                return Contents(ordered, whole, [member.name for member in members])
    return Contents([Content(None, whole, unpack_fully(whole, _new(folder), unpacked), whole != source.path)], whole)


def _new(folder: Path) -> Path:
    return Path(mkdtemp(dir=folder))


def _refuse_namesakes(members: list[Member]) -> None:
    for name, count in Counter(member.name for member in members).most_common(1):
        if count > 1:
            raise Unreadable(
                f"has {count:,} members named {name}, and there is no telling which is meant. Ask for each name once."
            )
