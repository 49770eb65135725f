"""Syncward. Its public surface is the command line, the configuration and the tools; these modules are internal."""
