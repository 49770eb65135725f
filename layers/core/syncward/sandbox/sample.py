"""The sample shop's folder: an export, and a configuration that syncs it."""

from pathlib import Path

from .shop import write_export

CONFIGURATION = """\
approvers = ["ops@shop.example"]

[connections.brevo]
type = "brevo"
api_key = "env:BREVO_API_KEY"
{base_url}
[connections.exports]
type = "files"
url = "exports"

[syncs.customers]
source = {{ connection = "exports", path = "customers.csv" }}
destination = {{ connection = "brevo", object = "contacts", list_id = 2 }}
key = "Customer ID"
consent = {{ field = "Accepts Email Marketing", subscribed = ["yes"], withdrawn = [] }}
sms_consent = {{ field = "Accepts SMS Marketing", subscribed = ["yes"], withdrawn = [] }}

[syncs.customers.fields]
email = "Email"
FIRSTNAME = "First Name"
LASTNAME = "Last Name"
CITY = "Default Address City"
TOTAL_SPENT = "Total Spent"
SMS = {{ from = "Phone", on_invalid = "drop" }}
"""

SHOPIFY = """
[connections.shop]
type = "shopify"
url = "{url}"
access_token = "env:SHOPIFY_TOKEN"

[syncs.shop-customers]
source = {{ connection = "shop", object = "customers" }}
destination = {{ connection = "brevo", object = "contacts", list_id = 2 }}

[syncs.shop-products]
source = {{ connection = "shop", object = "products" }}
destination = {{ connection = "brevo", object = "products" }}

[syncs.shop-orders]
source = {{ connection = "shop", object = "orders" }}
destination = {{ connection = "brevo", object = "orders" }}
"""


OPT_OUTS = """
[syncs.shop-opt-outs]
source = { connection = "brevo", object = "opt_outs" }
destination = { connection = "shop", object = "consent" }
"""


def both_ways(configuration: str) -> str:
    """The sample's configuration with its shop, and now also with webhooks, live orders and opt-outs."""
    for kind in ("brevo", "shopify"):
        configuration = configuration.replace(
            f'type = "{kind}"', f'type = "{kind}"\nwebhook_secret = "env:{kind.upper()}_HOOK"'
        )
    orders = 'connection = "brevo", object = "orders"'
    return configuration.replace(orders, f"{orders}, automations = true") + OPT_OUTS


def write_sample(folder: Path, brevo_url: str | None = None, shopify_url: str | None = None) -> None:
    """Files that are there already are kept, with whatever was changed in them."""
    export, configuration = folder / "exports" / "customers.csv", folder / "syncward.toml"
    export.parent.mkdir(parents=True, exist_ok=True)
    if not export.exists():
        write_export(export)
    if not configuration.exists():
        text = CONFIGURATION.format(base_url=f'base_url = "{brevo_url}/v3"\n' if brevo_url else "")
        configuration.write_text(text + (SHOPIFY.format(url=shopify_url) if shopify_url else ""))
