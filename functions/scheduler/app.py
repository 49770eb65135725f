from syncward.lambdas.jobs import scheduler as handler

__all__ = ["handler"]
