from syncward.lambdas.jobs import notifier as handler

__all__ = ["handler"]
