from syncward.lambdas.code_runner import handler

__all__ = ["handler"]
