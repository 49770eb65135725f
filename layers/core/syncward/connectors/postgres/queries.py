"""Selecting rows so that the result is bounded in bytes as well as in rows."""

from typing import NamedTuple

from syncward.connectors.postgres.relation import Relation
from syncward.connectors.sources import PAGE_BYTES


class Choice(NamedTuple):
    """Some rows, in the order of the key. Each has its values, then whether it is deleted if the sync can tell."""

    condition: str
    limit: int | None = None
    by_cursor: bool = False  # The cursor comes first in the order, and its text follows in each row.


def measured(relation: Relation, choice: Choice) -> str:
    """It ends with the row that takes it to `PAGE_BYTES`. The last column is the running total."""
    columns, rows, order = _parts(relation, choice)
    total = f"sum(size) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING)::int8"
    sized = f"SELECT *, {_size(relation)} AS size FROM ({rows}) chosen OFFSET 0"  # The offset has it worked out once.
    return (
        f"SELECT {columns}, total FROM (SELECT *, {total} AS total FROM ({sized}) sized) counted "
        f"WHERE total - size < {PAGE_BYTES} ORDER BY {order}, total"
    )


def narrow(relation: Relation, choice: Choice) -> str:
    """Quicker, but it leaves out a row that is wider than its share. So only a result of the full `limit` is whole."""
    assert choice.limit
    columns, rows, order = _parts(relation, choice)
    share = PAGE_BYTES // choice.limit
    return f"SELECT {columns} FROM ({rows}) chosen WHERE {_size(relation)} <= {share} ORDER BY {order}"


def _size(relation: Relation) -> str:
    lengths = [f"coalesce(octet_length(value{at}::text), 0)" for at in relation.long_columns]
    return " + ".join(lengths) or "0"


def _parts(relation: Relation, choice: Choice) -> tuple[str, str, str]:
    """The names of the columns to give, the query that makes them, and the names of those to sort by."""
    shown = [*relation.values, *filter(None, [relation.is_deleted])]
    sorted_by = [relation.key]
    if choice.by_cursor and relation.cursor:
        shown.append(f"{relation.cursor}::text")
        sorted_by.insert(0, relation.cursor)
    columns = {f"value{at}": column for at, column in enumerate(shown)}
    order = {f"order{at}": column for at, column in enumerate(sorted_by)}
    named = ", ".join(f"{column} AS {name}" for name, column in (columns | order).items())
    rows = (
        f"SELECT {named} FROM {relation.source} WHERE {choice.condition} "
        f"ORDER BY {', '.join(sorted_by)} LIMIT {choice.limit or 'ALL'}"
    )
    return ", ".join(columns), rows, ", ".join(order)
