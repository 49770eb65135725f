from syncward.lambdas.mcp import handler

__all__ = ["handler"]
