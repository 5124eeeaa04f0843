"""The contract: its strict model, loading it from YAML, and the checks that it asks for."""

from dq_assets.contract.load import load_contract, parse_contract
from dq_assets.contract.model import Column, Contract

__all__ = ["Column", "Contract", "load_contract", "parse_contract"]
