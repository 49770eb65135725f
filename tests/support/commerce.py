"""Exports of products and orders, as syncs into Brevo."""

import json


def product(number, **changes):
    return {"id": number, "name": f"Name{number}", "price": "9.50", "sku": f"sku-{number}"} | changes


def order(number, **changes):
    moment = f"2027-01-01T{number // 3600:02d}:{number // 60 % 60:02d}:{number % 60:02d}Z"
    lines = json.dumps([{"productId": 7, "quantity": 2, "price": "4.75"}])
    row = {"id": number, "createdAt": moment, "updatedAt": moment, "status": "paid", "amount": "9.50"}
    return row | {"products": lines, "email": ""} | changes


def add_sync(world, name, example):
    sync = world.config["syncs"][name] = {
        "source": {"connection": "exports", "path": f"{name}.csv"},
        "destination": {"connection": "brevo", "object": name},
        "key": "id",
        "fields": {field: field for field in example},
    }
    return sync


def allow_anonymous_orders(world):
    world.brevo.takes_anonymous_orders = True
    world.config["connections"]["brevo"]["anonymous_orders"] = True
