"""The same project twice, on DuckDB and on Spark, and the comparison of everything that a user can see."""

import json
from dataclasses import replace

from dq_assets.rows.stages import views_of

MAX_RESULT = "512k"
CONF = {
    # No query may bring more than this to the driver.
    "spark.driver.maxResultSize": MAX_RESULT,
    # Small days would shrink to one partition, and never show a fault that needs two.
    "spark.sql.adaptive.enabled": False,
    "spark.sql.shuffle.partitions": 2,
    # These days are too small to repay generated code, and these JVMs end too soon for the optimising compiler.
    "spark.sql.codegen.wholeStage": False,
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executorEnv.AWS_EC2_METADATA_DISABLED": "true",
    "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
}
ON_SPARK = f"engine: spark\nspark: {json.dumps({'master': 'local-cluster[2,1,1024]', 'conf': CONF})}\n"


class Twins:
    """Calling a method of `Lab` calls it on both."""

    def __init__(self, duckdb, spark):
        self.duckdb, self.spark = duckdb, spark
        spark.settings(ON_SPARK)

    def __getattr__(self, name):
        def on_both(*arguments, **options):
            expected, found = (getattr(lab, name)(*arguments, **options) for lab in (self.duckdb, self.spark))
            if name in ("run", "sql", "accepted"):
                assert found == expected
            return found

        return on_both

    def agree(self, feed="orders"):
        assert _attempts(self.spark, feed) == _attempts(self.duckdb, feed)
        for stage in views_of(self.duckdb.project.feeds[feed]):
            own = "EXCLUDE (_run_id, _quarantined_at)" if stage == "quarantined" else ""
            view = f"{stage}_{feed}"
            self.sql(f"DESCRIBE {view}", f"SELECT * {own} FROM {view} ORDER BY _day, _file, _line")


def _attempts(lab, feed):
    """Each with its profile and findings, but without what names one run."""
    with lab.store() as store:
        return [
            (replace(a, run_id="", at=None, files=(), profile_json=None), a.profile, store.ledger.findings(a))
            for a in store.ledger.attempts(feed)
        ]
