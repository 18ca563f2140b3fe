"""Keeps made-up requests on this machine, and keeps them from waiting."""

import os

import schemathesis

KNOWN = {"project": "p", "flow": "main", "job": "a", "id": 1, "version": 1, "user": "other", "name": "other"}


schemathesis.serializer.alias("application/zip", "application/octet-stream")


@schemathesis.hook
def before_call(_context, case, _kwargs):
    if isinstance(case.body, dict) and ":" in str(case.body.get("url")):
        case.body["url"] = "http://127.0.0.1:9/"
    if case.path.endswith("/stream") or "wait" in (case.query or {}):
        case.query = {**(case.query or {}), "wait": 0}
    # Made-up names find nothing, and so try little of what lies behind them.
    if os.environ.get("FUZZ_KNOWN_NAMES") and case.method.upper() != "DELETE":
        case.path_parameters = {key: KNOWN.get(key, value) for key, value in (case.path_parameters or {}).items()}
