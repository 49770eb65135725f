from syncward.lambdas.jobs import worker as handler

__all__ = ["handler"]
