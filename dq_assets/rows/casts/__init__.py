"""Delivered text to typed values."""

from dataclasses import dataclass

from dq_assets.contract.model import Contract
from dq_assets.engines.duck import Connection


@dataclass(frozen=True)
class Cast:
    text: str
    value: str
    advice: str = ""


def casts_for(connection: Connection, contract: Contract, table: str = "delivered") -> dict[str, Cast]:
    return {
        name: Cast(f"c{i}", f"TRY_CAST(c{i} AS {column.sql_type})")
        for i, (name, column) in enumerate(contract.columns.items())
    }
