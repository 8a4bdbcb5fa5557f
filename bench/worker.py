"""The protocol of bench/driver, for contestants in Python: a job a line in, a result a line out.

Only the calls are timed, and they end at Arrow data or bytes; turning those into an answer to compare is not.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

# Each call, which gets a table and an input, and what makes an answer of its result.
Calls = dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any], Any]]]


def run(job: dict[str, Any], table: Any, calls: Calls) -> dict[str, Any]:
    call, answer = calls[job["call"]]
    if not job["seconds"]:
        return {"answer": answer(call(table, job["inputs"][0]))}
    latencies = []
    cpu, start = time.process_time(), time.perf_counter()
    for given in job["inputs"]:
        began = time.perf_counter()
        call(table, given)
        ended = time.perf_counter()
        latencies.append(ended - began)
        if ended - start > job["seconds"]:
            break
    seconds = time.perf_counter() - start
    return {"latencies": latencies, "seconds": seconds, "cpu_seconds": time.process_time() - cpu}


def serve(open_table: Callable[[str], Any], calls: Calls) -> None:
    for line in sys.stdin:
        job = json.loads(line)
        print(json.dumps(run(job, open_table(job["table"]), calls)), flush=True)
