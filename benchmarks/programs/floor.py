"""The least that the job can cost in Python: read, encode and post, with no guarantee of any kind."""

import http.client
import os
from urllib.parse import urlsplit

import orjson
import psycopg

FIELDS = ("id", "email", "first_name", "last_name", "phone", "city", "total_spent", "total_orders")

sink = http.client.HTTPConnection(urlsplit(os.environ["SINK_URL"]).netloc)
with psycopg.connect(os.environ["SHOP_DSN"]) as database, database.cursor("rows", binary=True) as cursor:
    cursor.execute(f"SELECT {', '.join(FIELDS)} FROM customers")
    while rows := cursor.fetchmany(1000):
        sink.request("POST", "/", orjson.dumps({"records": [dict(zip(FIELDS, row, strict=False)) for row in rows]}))
        sink.getresponse().read()
