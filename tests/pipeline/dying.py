"""The start of a script that is killed before one of its writes. Its first argument says how many it may make."""

DYING = """
import os, sys
from dq_assets.ledger.database import Database
from dq_assets.ledger.files import Files
from dq_assets.project import Project

def dying(function):
    def counted(*arguments):
        if steps.pop():
            os.kill(os.getpid(), 9)
        return function(*arguments)
    return counted

def die_before_a_write(*more):
    for owner, name in [(Files, "put_all"), (Files, "delete"), (Database, "writing"), *more]:
        setattr(owner, name, dying(getattr(owner, name)))

steps = [True] + [False] * int(sys.argv[1])
"""
