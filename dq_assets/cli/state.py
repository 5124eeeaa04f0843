"""`dq publish`, `verify` and `rename`: commands about the state as a whole."""

from typing import Annotated

import typer

from dq_assets.cli.app import DATA_FAILED, app, load_project, reach_copies, say
from dq_assets.cli.progress import working
from dq_assets.errors import DqError

PROBLEMS_SHOWN = 40


@app.command(short_help="Bring the destinations in dq.yaml up to date.")
def publish(
    full: Annotated[bool, typer.Option("--full", help="Write every table again, whatever it holds.")] = False,
) -> None:
    """Write what each entry of `publish` in dq.yaml lacks. Every command that commits does so too."""
    from contextlib import suppress

    from dq_assets.destinations import publish as publishing
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline import unfinished

    project = load_project()
    if not project.settings.publish:
        say("dq.yaml has no `publish`, so there is nowhere to publish to. See docs/how-to/publishing.md.")
        return
    with working("Publishing") as progress, Store.open(project) as store:
        store.require_writable()
        unfinished.finish(store)
        waiting, committed = [], store.ledger.last_contracts()
        for name, contract in project.feeds.items():
            if committed.get(name, contract).digest != contract.digest:
                from dq_assets.pipeline.gate import invalidated_days

                # This commits the changed contract, unless days must first be judged again under it.
                with suppress(DqError):
                    waiting += [name] if {*invalidated_days(store, contract)} - {*store.expiries.due(contract)} else []
        every = publishing.publishers(store, full)
        if troubles := publishing.publish(every, progress):
            from dq_assets.destinations import alerts

            alerts.announce(store)
        troubles = list(dict.fromkeys([*troubles, *reach_copies(store)]))
        level = [publisher for publisher in every if not publisher.error]
    for publisher in level:
        wrote = f"Wrote {', '.join(publisher.written)}." if publisher.written else "There was nothing to write."
        say(f"{publisher.label} is up to date. {wrote}")
    for name in waiting:
        say(f"{name} has days to judge again after a change. `dq run` does that, and publishes them.")
    if troubles:
        raise DqError("\n".join(troubles))


@app.command(short_help="Check the archive, the rows, the views and the destinations against the ledger.")
def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild what is lost, from the archive or the producer's files.")
    ] = False,
) -> None:
    """Check the archive, the stored rows, the views and the destinations against the ledger. It reads all of them.

    Exit 1 if something is missing or damaged, and was not rebuilt.
    """
    from dq_assets.findings import plural
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline.verify import verify as check

    project = load_project()
    with working("Verifying") as progress, Store.open(project, adopt=repair) as store:
        from dq_assets.defs.instance import verify_instance

        problems = [*check(store, repair, progress), *verify_instance(store, repair)]
    left = [problem for problem in problems if not problem.mended]
    for problem in [*left, *(problem for problem in problems if problem.mended)][
        : max(PROBLEMS_SHOWN, len(left) * repair)
    ]:
        say(f"{problem.what} {problem.outcome}".rstrip())
    if not problems:
        say("The archive, the rows and the views agree with the ledger.")
        for target in project.settings.publish:
            say(f"So does {project.settings.label_of(target)}.")
    elif repair:
        say(f"Found {plural(len(problems), 'problem')}, and mended {len(problems) - len(left):,}.")
    else:
        say(f"Found {plural(len(problems), 'problem')}. Run `dq verify --repair`.")
    if repair:
        _catch_up()
    if left:
        raise typer.Exit(DATA_FAILED)


@app.command(short_help="Rename a feed, with its history.")
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The feed's name now.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
) -> None:
    """Rename a feed, with its history. Its contract, and the contracts that reference it, are changed to match."""
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline.rename import rename as give_name

    with Store.open(load_project()) as store:
        changed = give_name(store, old, new)
    say([*changed, f"{old} is now {new}. Queries, dbt models and assets that use accepted_{old} need accepted_{new}."])
    _catch_up(dbt=False)


def _catch_up(dbt: bool = True) -> None:
    with working("Updating Dagster and dbt") as progress:
        from dq_assets.defs.local import catch_up

        catch_up(load_project(), progress, dbt)
