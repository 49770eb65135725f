"""A connection's self-test, as the command carries it out, in a world."""

from syncward.cli.selftest import carry_out, self_test_of


def self_test(world, connection):
    services = world.services()
    return carry_out(services, connection, self_test_of(services, connection))


def named(report, *results):
    """The findings that have one of these results, or else all that do not hold."""
    results = results or ("differs", "mismatch", "untried")
    return {finding.name: finding.result for finding in report.findings if finding.result in results}


def noticed(report):
    assert (report.error, report.cleaned_up) == (None, True)
    return named(report, "differs", "mismatch")
