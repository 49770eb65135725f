import csv

import phonenumbers

from syncward.sandbox.shop import write_export


def exported(path, **options):
    write_export(path, **options)
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_default_export_starts_with_mira_and_has_every_quirk(tmp_path):
    rows = exported(tmp_path / "shop.csv")
    first = [rows[0][name] for name in ("Customer ID", "Email", "Default Address City", "Accepts Email Marketing")]
    assert (len(rows), first) == (40, ["'7001", "mira.okafor@example.com", "Lyon", "yes"])
    assert rows[0]["Phone"].startswith("'+336")
    assert any(not row["Email"] for row in rows)
    assert any(row["Email"] and row["Accepts Email Marketing"] == "no" for row in rows)
    assert any("\n" in row["Note"] for row in rows)
    assert any("," in row["Tags"] for row in rows)
    assert any(not row["First Name"].isascii() for row in rows)


def test_the_seed_decides_the_file(tmp_path):
    path = tmp_path / "shop.csv"
    assert exported(path) == exported(path, customers=60)[:40] != exported(path, seed=2)


def test_emails_and_phones_are_unique_and_phones_are_valid(tmp_path):
    rows = exported(tmp_path / "shop.csv", customers=2000)
    emails, phones = ([row[name].lstrip("'") for row in rows if row[name]] for name in ("Email", "Phone"))
    assert (len(set(emails)), len(set(phones))) == (len(emails), len(phones))
    assert all(phonenumbers.is_valid_number(phonenumbers.parse(phone)) for phone in phones)
