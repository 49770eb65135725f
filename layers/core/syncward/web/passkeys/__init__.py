"""Passkeys: enrolling them, and checking what they sign. The `webauthn` package is imported on first use."""
