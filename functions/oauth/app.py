from syncward.lambdas.oauth import handler

__all__ = ["handler"]
