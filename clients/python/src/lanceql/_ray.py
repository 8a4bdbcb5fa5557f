"""Ray as a concurrent.futures.Executor."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords)


class RayExecutor(Executor):
    """Runs each call as a task on the Ray cluster that `ray.init` has joined. `options` are those of `ray.remote`."""

    def __init__(self, **options: Any) -> None:
        try:
            import ray
        except ImportError:
            raise ImportError("this needs Ray: pip install ray") from None
        # Ray would start an instance by itself, which listens on the network and reports its usage.
        if not ray.is_initialized():
            raise RuntimeError("call ray.init() first, with the address of your cluster")
        # By default Ray ends a GPU worker after each task, and the model that it has loaded with it.
        self._task = ray.remote(**{"max_calls": 0, **options})(_call)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()

        def pass_on(task: Future[Any]) -> None:
            if (error := task.exception()) is None:
                result.set_result(task.result())
            else:
                result.set_exception(getattr(error, "cause", None) or error)

        self._task.remote(fn, args, kwargs).future().add_done_callback(pass_on)
        return result
