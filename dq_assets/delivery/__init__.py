"""What arrived: finding a day's files, checking them against the manifest, and reading them as text."""
