"""Starts ministack, in its own environment, so that it unpacks each layer once and not at every cold start.

Fifty copies of the layer take a slow disk longer than a deployment waits. On Lambda a layer is read-only, so the
functions can share one.
"""

import hashlib
import runpy
import tempfile
import threading
import zipfile
from pathlib import Path

extract_all = zipfile.ZipFile.extractall
lock = threading.Lock()


def extract_layers_once(archive, path=None, *arguments, **options):
    if not (path and Path(path).name.startswith("layer_")):
        extract_all(archive, path, *arguments, **options)
        return
    contents = repr([(member.filename, member.CRC) for member in archive.infolist()])
    shared = Path(tempfile.gettempdir(), f"layer-{hashlib.sha256(contents.encode()).hexdigest()}")
    with lock:
        if not shared.exists():
            extract_all(archive, shared)
    Path(archive.filename).unlink()
    Path(path).rmdir()
    Path(path).symlink_to(shared)


def read_concurrency_as_a_number():
    """CloudFormation turns a parameter's text into the number that a property takes, and ministack does not."""
    from ministack.services import lambda_svc

    limit_of = lambda_svc._sqs_esm_concurrency

    def with_a_number(esm, *arguments):
        if scaling := esm.get("ScalingConfig"):
            scaling["MaximumConcurrency"] = int(scaling["MaximumConcurrency"])
        return limit_of(esm, *arguments)

    lambda_svc._sqs_esm_concurrency = with_a_number


if __name__ == "__main__":
    read_concurrency_as_a_number()
    zipfile.ZipFile.extractall = extract_layers_once
    runpy.run_module("ministack", run_name="__main__", alter_sys=True)
