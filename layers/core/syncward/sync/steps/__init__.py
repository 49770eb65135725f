"""The steps that a mapped page goes through: compare, convert, look up, decide, guard, write, confirm, record.

Each takes values and returns new ones. `sync/pipeline.py` joins those up to decide, and `sync/delivery.py` the rest.
"""
