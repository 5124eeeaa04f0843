"""Writing, changing and trying contracts: init, infer, diff, lint, backtest and drill. Nothing here publishes a row."""
