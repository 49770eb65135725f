from syncward.lambdas.approvals import handler

__all__ = ["handler"]
