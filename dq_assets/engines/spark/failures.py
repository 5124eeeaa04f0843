"""Bringing a failure on the cluster back as one clear message."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException, PythonException

from dq_assets import locations
from dq_assets.engines import duck
from dq_assets.errors import DqError

MARK = "dq-assets says: "


@contextmanager
def task_failures() -> Iterator[None]:
    """In a task. Only an exception's text reaches the driver, so a `DqError` is marked there."""
    try:
        with duck.machine_limits(), locations.remote_failures():
            yield
    except DqError as error:
        raise RuntimeError(MARK + json.dumps(str(error))) from None


@contextmanager
def spark_failures(secrets: Iterable[str]) -> Iterator[None]:
    """On the driver. A bug in our SQL or in a task keeps its traceback."""
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        text = str(error)
        if marked := re.search(f'{MARK}(".*")', text):
            raise DqError(json.loads(marked[1])) from None
        if missing := re.search(r"No module named '?([\w.]+)", text):
            raise DqError(
                f"The executors' Python lacks {missing[1]}. Install the same dq-assets there, with the same extras, "
                "and name that Python as `spark.pyspark.python` in `spark.conf`."
            ) from None
        if isinstance(error, AnalysisException | PythonException):
            raise
        cause = re.sub(r"\AAn error occurred while calling .*\n: ", "", text).partition("\n")[0]
        for secret in sorted(secrets, key=len, reverse=True):
            cause = cause.replace(secret, "…")
        raise DqError(
            f"Spark failed: {cause[:500].rstrip('.')}. Check the cluster and `spark` in dq.yaml, and run again; "
            "no day is left half written."
        ) from None
