"""One measured figure, with its target."""

from typing import Literal

# What was measured, its value, and the bound that it must keep, if it has one.
Figure = tuple[str, float, Literal["<=", ">="] | None, float | None]
