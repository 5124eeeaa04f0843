"""Finishing the erasures and expiries that are recorded and not yet carried out. Every command comes through here."""

from dq_assets.ledger.store import Store


def finish(store: Store) -> list[str]:
    """It gives a message for each that cannot be finished. The caller holds no lock.

    There is seldom anything to do, and a command that only reads should not wait for the imports.
    """
    troubles = []
    if not store.read_only and store.erasures.is_unfinished():
        from dq_assets.pipeline.erase import command as erasing

        troubles.append(erasing.finish(store))
    if not store.read_only and store.expiries.unfinished():
        from dq_assets.pipeline.expire import command as expiring

        troubles.append(expiring.finish(store))
    return list(filter(None, troubles))
