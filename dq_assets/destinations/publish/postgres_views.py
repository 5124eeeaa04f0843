"""Users' views of a column whose type must change. PostgreSQL refuses that while they exist, so they are made again."""

from collections.abc import Iterator
from contextlib import contextmanager

from dq_assets.destinations.publish.postgres_session import Refused, Session
from dq_assets.errors import DqError

# Those that use the columns, and those that use them in turn. Each comes after all that it uses.
_DEPENDENTS = """
    WITH RECURSIVE uses AS (
        SELECT r.ev_class AS view, d.refobjid AS used, d.refobjsubid AS position
        FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid AND r.rulename = '_RETURN'
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND r.ev_class <> d.refobjid
    ), found AS (
        SELECT view, 1 AS depth FROM uses JOIN pg_attribute a ON (a.attrelid, a.attnum) = (used, position)
        WHERE used = %s::regclass AND a.attname = ANY (%s)
        UNION SELECT uses.view, depth + 1 FROM uses JOIN found ON used = found.view WHERE depth < 100
    )
    SELECT view, view::regclass::text AS name, CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END
    FROM found JOIN pg_class c ON c.oid = view GROUP BY view, relkind ORDER BY max(depth), view
"""
# The statements that make a view again, with all that hangs on it.
_STATEMENTS = """
    WITH v AS (SELECT c.*, c.oid::regclass::text AS name, %s::text AS kind FROM pg_class c WHERE oid = %s),
    grants AS (
        SELECT '' AS columns, a.* FROM v, aclexplode(coalesce(relacl, acldefault('r', relowner))) a
        UNION ALL SELECT format('(%%I)', attname), a.*
            FROM v JOIN pg_attribute ON attrelid = v.oid, aclexplode(attacl) a
    )
    SELECT statement FROM (
        SELECT 1, format('CREATE %%s %%s %%s AS %%s %%s', kind, name,
            'WITH (' || array_to_string(reloptions, ',') || ')', rtrim(pg_get_viewdef(oid), ';'),
            CASE WHEN relkind = 'm' THEN 'WITH NO DATA' END) FROM v
        UNION ALL SELECT 2, format('ALTER %%s %%s OWNER TO %%s', kind, name, relowner::regrole) FROM v
        UNION ALL SELECT 3, format('GRANT %%s %%s ON %%s TO %%s %%s', privilege_type, columns, name,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
            CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) FROM v, grants
        UNION ALL SELECT 4, format('COMMENT ON %%s IS %%L', coalesce('COLUMN ' || name || '.' || quote_ident(attname),
            kind || ' ' || name), description)
            FROM v JOIN pg_description ON (objoid, classoid) = (v.oid, 'pg_class'::regclass)
            LEFT JOIN pg_attribute ON (attrelid, attnum) = (v.oid, objsubid)
        UNION ALL SELECT 4, pg_get_indexdef(indexrelid) FROM v JOIN pg_index ON indrelid = v.oid
        UNION ALL SELECT 4, pg_get_triggerdef(t.oid) FROM v JOIN pg_trigger t ON tgrelid = v.oid
        UNION ALL SELECT 4, pg_get_ruledef(r.oid) FROM v JOIN pg_rewrite r ON ev_class = v.oid AND rulename <> '_RETURN'
        UNION ALL SELECT 5, 'REFRESH MATERIALIZED VIEW ' || name FROM v WHERE relkind = 'm' AND relispopulated
    ) AS steps (step, statement) ORDER BY step
"""
_GRANTEES = """
    SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, aclexplode(relacl) WHERE oid = %s::regclass
"""


def views_of(session: Session, table: str, columns: list[str]) -> list[str]:
    return [name for _, name, _ in session.run(_DEPENDENTS, table, columns)]


def materialized(session: Session, table: str) -> list[str]:
    """The views that keep their own copy of a table's rows."""
    columns = [name for (name,) in session.run("SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass", table)]
    return [name for _, name, kind in session.run(_DEPENDENTS, table, columns) if kind != "VIEW"]


@contextmanager
def set_aside(session: Session, table: str, columns: list[str]) -> Iterator[None]:
    """Drop the views of these columns, and make them again afterwards. If one cannot be, the transaction fails."""
    found = session.run(_DEPENDENTS, table, columns) if columns else []
    views = [(name, kind, [text for (text,) in session.run(_STATEMENTS, kind, oid)]) for oid, name, kind in found]
    for name, kind, _ in reversed(views):
        with _blaming(name, columns):
            session.run(f"DROP {kind} {name}")
    yield
    for name, _, (create, *others) in views:
        with _blaming(name, columns):
            session.run(create)
            # Default privileges would give it readers that it did not have.
            for (grantee,) in session.run(_GRANTEES, name):
                session.run(f"REVOKE ALL ON {name} FROM {grantee}")
            for statement in others:
                session.run(statement)


@contextmanager
def _blaming(view: str, columns: list[str]) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise DqError(
            f"The type of `{columns[0]}` has changed, and the view {view} cannot be made again over the new one. "
            f"{error} Drop that view, run `dq publish`, and create it again."
        ) from None
