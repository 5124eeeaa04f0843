"""The Open Data Contract Standard, version 3: reading one of its documents as a contract, and writing one."""
