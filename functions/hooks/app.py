from syncward.lambdas.hooks import handler

__all__ = ["handler"]
