"""Each kind of function that perf_weave.range decorates. Every range lasts at least 50 ms."""
import asyncio
import contextlib
import inspect
import time

import perf_weave

NAP = 0.05


@perf_weave.range("function")
def recurse(depth, *, result):
    """Its own doc."""
    time.sleep(NAP)
    return recurse(depth - 1, result=result) if depth else result


class Model:
    @perf_weave.range
    def forward(self):
        time.sleep(NAP)
        raise KeyError(self)

    @perf_weave.range("static")
    @staticmethod
    def load():
        time.sleep(NAP)

    @perf_weave.range
    @staticmethod
    def save():
        time.sleep(NAP)


@perf_weave.range("generator")
def echo():
    yield (yield 1)


@perf_weave.range("coroutine")
async def fetch(naps):
    await asyncio.sleep(naps * NAP)
    return naps


@contextlib.asynccontextmanager
@perf_weave.range("asynchronous generator")
async def ignoring_errors():
    with contextlib.suppress(KeyError):
        yield 3


async def main():
    assert await asyncio.gather(fetch(1), fetch(4)) == [1, 4]
    async with ignoring_errors() as three:
        await asyncio.sleep(NAP)
        assert three == 3
        raise KeyError


assert (recurse.__name__, recurse.__doc__) == ("recurse", "Its own doc.")
assert list(inspect.signature(recurse).parameters) == ["depth", "result"]
assert inspect.iscoroutinefunction(fetch) and inspect.isgeneratorfunction(echo)
assert recurse(1, result=7) == 7
with contextlib.suppress(KeyError):
    Model().forward()
Model().load()
Model().save()
items = echo()
assert next(items) == 1
time.sleep(NAP)
assert items.send(2) == 2 and list(items) == []
asyncio.run(main())
