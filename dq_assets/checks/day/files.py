"""`manifest`, `readable` and `schema`. Their findings come from reading the files, in `sources/` and `readers/`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.check import Check
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class Manifest(Check[Strict]):
    key, stage, rank = "manifest", "delivery", 1

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        records = ", and match their header and trailer records" if contract.delivery.has_control_records else ""
        yield cls(contract, f"The files are the ones that the manifest describes{records}")


class Readable(Check[Strict]):
    key, stage, rank = "readable", "delivery", 2

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, "Every file can be decoded and split into records")


class Schema(Check[Strict]):
    key, stage, rank = "schema", "delivery", 3

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, "Every column of the contract is there, once")
