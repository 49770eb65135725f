"""A small made-up shop. Its customers are other people than those of the sample export."""

from .shop import Shop

DAY = 86_400

CUSTOMERS = (
    ("Ada", "Brunel", "SUBSCRIBED"),
    ("Basile", "Costa", "SUBSCRIBED"),
    ("Carmen", "Dufour", "NOT_SUBSCRIBED"),
    ("Driss", "Eriksen", "SUBSCRIBED"),
    ("Elif", "Fontaine", "UNSUBSCRIBED"),
    ("Farid", "Girard", "SUBSCRIBED"),
)
PRODUCTS = (("Sencha", ("9.50", "17.00")), ("Earl Grey", ("7.90",)), ("Teapot", ("34.00",)), ("Cocoa", ("6.40",)))


def stock_sample(shop: Shop) -> None:
    products = [shop.add_product(title, prices, age=30 * DAY) for title, prices in PRODUCTS]
    for number, (first, last, state) in enumerate(CUSTOMERS):
        email = f"{first}.{last}@example.org".lower()
        customer = shop.add_customer(email, state, firstName=first, lastName=last, age=20 * DAY)
        bought = products[number % 3 : number % 3 + 2]
        shop.add_order(email, bought, customer=shop.record(customer), age=(10 - number) * DAY)
