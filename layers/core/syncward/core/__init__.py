"""Configuration, errors, digests and time: what every other package builds on."""
