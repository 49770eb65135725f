"""Simulated providers and a sample shop. They share no code with the connectors that they check."""
