"""The same job in dlt: an incremental `sql_table` into a custom destination."""

import os

import dlt
import requests
from dlt.common import json
from dlt.sources.sql_database import sql_table

session = requests.Session()


@dlt.destination(batch_size=1000, loader_file_format="typed-jsonl")
def sink(items: list[dict[str, object]], table: object) -> None:
    headers = {"content-type": "application/json"}
    session.post(os.environ["SINK_URL"], data=json.dumpb({"records": items}), headers=headers).raise_for_status()


credentials = os.environ["SHOP_DSN"].replace("postgresql:", "postgresql+psycopg2:")
customers = sql_table(credentials, table="customers", incremental=dlt.sources.incremental("updated_at"))
dlt.pipeline("customers", destination=sink, pipelines_dir="state").run(customers)
