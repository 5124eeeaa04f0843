"""`python -m dq_assets` is `dq`."""

from dq_assets.cli import main

main()
