"""Errors, digests, values and time: what every other package builds on."""
