"""The keys that the assets have in Dagster: their plain names, or what a prefix and a translator make of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import dagster as dg

from dq_assets.errors import DqError
from dq_assets.ledger.store import Store

# The marks that hold the keys which were last loaded, and the feed of every key that has ever been.
_KEYS, _FEEDS = "dagster-keys", "dagster-feeds"


@dataclass(frozen=True)
class DqAsset:
    """One of the assets that the definitions make, as a translator is told of it."""

    # pulled, raw, deduplicated, quarantined, accepted, current, publish or dbt
    stage: str
    # It is None for a destination, and for what dbt builds.
    feed: str | None
    # What the asset is without a translator. Its dependencies have their translated keys.
    spec: dg.AssetSpec


class DqTranslator:
    """Subclass this to choose the assets' keys, groups, owners, tags or metadata."""

    def get_asset_spec(self, asset: DqAsset) -> dg.AssetSpec:
        """Give the asset's spec. It may be asked more than once, and must give the same key each time."""
        return asset.spec


@dataclass
class Naming:
    prefix: list[str] = field(default_factory=list)
    # The path of each asset that a translator has seen, by its plain name.
    paths: dict[str, list[str]] = field(default_factory=dict)
    translator: DqTranslator | None = None

    @classmethod
    def chosen(cls, prefix: str | Sequence[str] | None, translator: DqTranslator | None) -> "Naming":
        parts = prefix.split("/") if isinstance(prefix, str) else prefix or []
        return cls([part for part in parts if part], {}, translator)

    @classmethod
    def last_loaded(cls, store: Store) -> "Naming":
        """The command line has no translator, and records under the keys that the definitions last had."""
        return cls(*json.loads(store.ledger.mark(_KEYS) or "[]"))

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey(self.paths.get(name) or [*self.prefix, *name.split("/")])

    def spec(self, stage: str, feed: str | None, plain: dg.AssetSpec) -> dg.AssetSpec:
        """The asset as Dagster gets it. From now on, `key` knows what the translator calls it."""
        name, spec = plain.key.to_user_string(), plain
        if self.translator:
            spec = self.translator.get_asset_spec(DqAsset(stage, feed, plain))
            path = [*self.prefix, *spec.key.path]
            if name not in self.paths and path in self.paths.values():
                twin = next(other for other, taken in self.paths.items() if taken == path)
                raise DqError(f"The translator gives {twin} and {name} the same key, {'/'.join(path)}.")
            self.paths.setdefault(name, path)
        # A held day depends on these two, so a translator cannot change them.
        return spec.replace_attributes(
            key=self.key(name), partitions_def=plain.partitions_def, skippable=plain.skippable
        )

    def remember(self, store: Store, feeds: dict[dg.AssetKey, str]) -> None:
        """Keep the keys in the ledger. `feeds` names the feed of each asset that belongs to one."""
        renamed = {key.to_user_string(): feed for key, feed in feeds.items() if _plain_feed(key.path) != feed}
        keys = [self.prefix, self.paths] if self.prefix or self.paths else []
        for mark, value in {_KEYS: keys, _FEEDS: FeedsOfKeys(store).renamed | renamed}.items():
            if (json.loads(store.ledger.mark(mark) or "null") or None) != (value or None) and not store.read_only:
                store.ledger.set_mark(mark, json.dumps(value))


class FeedsOfKeys:
    """Says which feed an event in Dagster's history is about, whatever its asset was called at the time."""

    def __init__(self, store: Store) -> None:
        self.renamed: dict[str, str] = json.loads(store.ledger.mark(_FEEDS) or "{}")

    def __call__(self, path: Sequence[str]) -> str:
        return self.renamed.get("/".join(path)) or _plain_feed(path)


def _plain_feed(path: Sequence[str]) -> str:
    return path[-1].partition("_")[2]
