"""A data-quality gate for daily deliveries."""
