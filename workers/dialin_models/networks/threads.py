"""How many BLAS threads a network may use."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, cast

from dialin_models.networks.layers import Dense
from dialin_models.networks.network import Network

WORTH_THREADS = 20_000_000  # multiplications in one matrix product


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def suitable_threads(network: Network, batch: int) -> AbstractContextManager[object]:
    """One thread, unless the products are large. Threads that meet after each of many small products, as a
    convolution has, gain little on an idle machine and are many times slower on a busy one."""
    largest = max((layer.weights.size for layer in network.weighted if isinstance(layer, Dense)), default=0)
    if not network.design.blocks and largest * batch >= WORTH_THREADS:
        return nullcontext()
    return cast(AbstractContextManager[object], _blas().limit(limits=1))
