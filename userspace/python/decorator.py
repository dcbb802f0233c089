"""What perf_weave.range does as a decorator. This file is built into the module."""
from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any


def decorate(function: Any, make_range: Callable[[str], AbstractContextManager[Any]],
             name: str | None) -> Any:
    """Each call gets a range of its own, because calls on other threads or tasks may overlap.

    Calling a coroutine or a generator runs none of its code, so its range lasts while it does.
    """
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, make_range, name))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"perf_weave.range decorates functions, and {function!r} is not one")
    label = name if name is not None else getattr(function, "__qualname__", repr(function))

    def wrap_function(*args: Any, **kwargs: Any) -> Any:
        with make_range(label):
            return function(*args, **kwargs)

    def wrap_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with make_range(label):
            return (yield from function(*args, **kwargs))

    async def wrap_coroutine(*args: Any, **kwargs: Any) -> Any:
        with make_range(label):
            return await function(*args, **kwargs)

    async def wrap_async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # This is `yield from`, which asynchronous generators lack.
        with make_range(label):
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except BaseException as error:
                    step = inner.athrow(error)

    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(wrap_coroutine)
    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(wrap_async_generator)
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(wrap_generator)
    return functools.wraps(function)(wrap_function)
