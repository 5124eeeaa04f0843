"""The examples: two months of product events with nine planted defects, and the score of a policy on them."""

from dq_assets.example.defects import DEFECTS, Defect
from dq_assets.example.files import amend_contract, send_again, write_example, write_month
from dq_assets.example.month import Month, build_month
from dq_assets.example.traffic import DAYS, DEFAULT_SEED, Traffic

__all__ = [
    "DAYS",
    "DEFAULT_SEED",
    "DEFECTS",
    "Defect",
    "Month",
    "Traffic",
    "amend_contract",
    "build_month",
    "send_again",
    "write_example",
    "write_month",
]
