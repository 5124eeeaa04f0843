"""A contract from sample files. It claims only what the samples give reason to expect tomorrow too."""
