"""The gate as a component of a `dg` project."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import dagster as dg

from dq_assets.defs.build import build_definitions
from dq_assets.defs.internals import TranslationFnResolver
from dq_assets.defs.naming import DqAsset, DqTranslator

_TEMPLATES = TranslationFnResolver[DqAsset](lambda asset: {"stage": asset.stage, "feed": asset.feed})


@dataclass
class DqComponent(dg.Component, dg.Resolvable, DqTranslator):
    """A dq-assets project: the assets, checks, jobs and sensors of all its contracts.

    `project_dir` is the folder that has `contracts/`, from the folder of defs.yaml. `key_prefix` goes before every
    asset's key. `translation` sets attributes of each asset, from templates that may use `stage`, `feed` and `spec`.
    A subclass may override `get_asset_spec`.
    """

    project_dir: str
    key_prefix: str | list[str] | None = None
    translation: Annotated[Callable[[dg.AssetSpec, DqAsset], dg.AssetSpec], _TEMPLATES] | None = None

    def get_asset_spec(self, asset: DqAsset) -> dg.AssetSpec:
        return self.translation(asset.spec, asset) if self.translation else asset.spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.project_dir, key_prefix=self.key_prefix, translator=self)
