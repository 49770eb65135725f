"""Why one record failed or lost a field. Only the code is stored; the advice is looked up when it is shown."""

REASONS = {
    "missing_key": "The key field is empty. Fill it in.",
    "duplicate_key": "An earlier record has the same key and other values. Remove one of them.",
    "shared_key": "Several rows have this key, so none is sent. Remove all but one, or choose a unique `key`.",
    "rounded_number": "A spreadsheet rounded this number to a form like 7.01E+12. Export it again, as text.",
    "wrong_column_count": "The row has more or fewer cells than the header. Mend it, or export the file again.",
    "invalid_json": "The line is not a JSON object. Mend it, or export the file again.",
    "unreadable_field": "The source withheld this field. Give the connection access to it.",
    "missing_value": "The destination requires this field. Fill it in, or give the field a `default`.",
    "invalid_email": "This is not an email address. Correct it in the source.",
    "invalid_phone": 'This is not a phone number. Correct it. With `on_invalid = "drop"`, the rest is sent meanwhile.',
    "phone_needs_country": (
        'The number has no plus. Set `country` on the field: such as "FR", or "ZZ" if each begins with its own code.'
    ),
    "ambiguous_phone": (
        "The number may be a national one of the field's `country`, or may begin with a country code. Write it with "
        'its leading 0 or with a plus, or set `country = "ZZ"` if every number begins with its code.'
    ),
    "invalid_number": "This is not a number. Correct it, or check the field's `decimal` setting.",
    "ambiguous_number": 'A number like 1,234 has two readings. Set `decimal = "."` or `decimal = ","` on the field.',
    "invalid_date": 'This is not a date. Correct it, or set `date_format`, such as "%d/%m/%Y", on the field.',
    "ambiguous_date": 'The date has two readings. Set `date_format`, such as "%d/%m/%Y", on the field.',
    "ambiguous_century": (
        "The year has two digits, and could be of either century. For dates that have passed, such as birthdays, set "
        "`past = true` on the field. Otherwise export the years in full."
    ),
    "date_without_year": "The date has no year, and none is invented. Map it to a text field, with no `date_format`.",
    "serial_date": (
        "This is a spreadsheet's serial number for a date. Format the column as dates and export it again, or set "
        '`date_format = "serial"` on the field.'
    ),
    "placeholder": "A value such as NULL or #N/A was read as blank. `source.blanks` lists those that are.",
    "totals_row": "The last row is one of totals, and was left out.",
    "invalid_boolean": "This is neither yes nor no. Correct it, or translate it with `map` on the field.",
    "unknown_option": "The destination has no such option. Add it there, or translate it with `map` on the field.",
    "invalid_value": "The value does not fit the field's type. Correct it in the source.",
    "invalid_order_lines": "An order needs a list of lines, each with productId, quantity and price. Correct it.",
    "not_comparable": "This field holds nested records, which the filter can never match. Filter on a plain field.",
    "value_too_long": "The value has over 100,000 characters. Shorten it, or leave the field out of the sync.",
    "nested_too_deeply": "The value is nested over 250 levels deep. Flatten it, or leave the field out of the sync.",
    "value_not_json": "The value is nested too deeply, or holds a number over 64 bits or broken Unicode. Correct it.",
    "duplicate_address": "Another record of this sync has the same address and keeps the contact. Merge the two.",
    "address_taken": "Another contact already has the new address. Merge the two at the destination.",
    "phone_taken": 'Another contact has this number. Correct it, or set `on_invalid = "drop"` on the field.',
    "number_not_cleared": (
        "The destination kept the SMS number, so this person can still be texted. Remove it there, or list the value "
        "under `sms_consent.withdrawn`, which blocklists them for SMS."
    ),
    "no_such_contact": "The destination has no such contact now, and a bulk edit creates none.",
    "erased": "The new address is that of someone who was erased on request.",
    "number_withdrawn": "They have said no to SMS in a sync's source, so no number is written for them.",
    "opted_out": "The contact opted out, and a new address would subscribe them again. Set the record aside.",
    "address_withdrawn": "Someone at the old or the new address has said no in another record. Settle that first.",
    "stays_blocklisted": "The record says yes, but the contact is blocklisted. Only they can sign up again.",
    "subscribed_again": "The record says no, but the contact is no longer blocklisted. They may have signed up anew.",
    "value_not_stored": "The destination accepted the value but did not keep it. Check the field's type there.",
    "edited_since": "This field has been changed again since, so an undo leaves it.",
    "opted_out_since": "They have opted out since, so an undo gives them back no address, number or list.",
    "consent_is_newer": "They subscribed at the destination after this opt-out, so they stay subscribed there.",
    "opt_out_undated": (
        "The opt-out has no time, and they may have subscribed at the destination after it, so they stay subscribed "
        "there. Unsubscribe them by hand if you know better."
    ),
    "sent_in_doubt": "It may or may not have started its automations, and is not sent live again. Look it up there.",
    "refused": "The destination refused the record. Compare it with `syncs_explain`, and correct it in the source.",
    "batch_refused": "The destination refused its batch, perhaps for another record. Later runs narrow that down.",
    "changed_since_plan": "The record changed after the dry run. The next run or plan takes it.",
    "other_file": "The record moved to another file. The next run or plan takes it.",
    "edited_at_destination": "Someone changed this field at the destination.",
    "removed_at_destination": "Someone deleted this contact at the destination.",
}

SKIPS = {
    "no_address": "It has no email address.",
    "not_subscribed": "It is not subscribed, so no contact is created for it.",
    "filtered": "The sync's filter leaves it out.",
    "deleted": "The source marks it as deleted.",
    "before_start": "It has not changed since the sync's `start`.",
    "set_aside": "It failed and was set aside. It is tried again when it changes.",
    "in_newer_file": "A newer file has the same key.",
    "removed_at_destination": "Someone deleted its contact, and `recreate` is off.",
    "withdrawn_elsewhere": "Another record with this address has said no.",
    "held": "Its change waits for a person, or was rejected, so nothing of it is written.",
    "waits_for_contact": "The person whom it names is not a contact, or for an event has opted out. It waits for them.",
    "no_match": "The destination has nothing that it matches, and the sync creates nothing.",
    "no_contact": "Their contact is gone, and an undo creates none.",
    "only_bounced": "Mail to them bounced, which is no withdrawal.",
    "consent_is_newer": "They subscribed at the destination after this opt-out, or may have.",
    "not_new": "It is over a day old, or was there before the sync or its present mapping was. Only news is sent.",
    "sent_in_doubt": "It may have been sent, so it is not sent again.",
    "erased": "This person asked to be erased.",
}
