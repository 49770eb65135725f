"""The pages as a person reads and uses them."""

import re
from html import unescape

YES = {"confirm": "yes", "decision": "approve"}


def words_in(response):
    page = response.text.partition("<main>")[2]
    page = re.sub(r"</?(strong|bdi|code|a)\b[^>]*>", "", page)
    return " ".join(unescape(re.sub(r"<(?!iframe)[^>]*>", " ", page)).split())


def page_of(world, proposal_id):
    return words_in(world.browser.get(world.link(proposal_id)))


def link_for(world, person, page="approvals"):
    """By asking for one, as someone with no link would."""
    world.clock.advance(301)
    world.browser.post(f"/{page}", data={"resend": "yes"})
    world.work()
    mail = [mail for mail in world.mails() if mail["To"] == person][-1]
    return re.search(r"/\w+\?token=\w+", mail.get_body(("plain",)).get_content())[0]
