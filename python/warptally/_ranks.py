"""The processes that share a collective call, as the core sees them, and MPI's form of that."""

import abc
import pickle
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from warptally import _core

Report = bytes | int | BaseException | None
"""What a rank brings to an exchange: the core's message, its rows, its failure, or its end."""


class Ranks(abc.ABC):
    rank: int

    @abc.abstractmethod
    def all_reduce(self, message: bytes) -> bytes:
        """Every rank's message, combined. Raises if another rank has failed."""

    @abc.abstractmethod
    def total_rows(self, own_rows: int) -> int: ...


def combine(lower: Report, higher: Report) -> Report:
    """The lowest rank's failure wins, so an error names the first bad row."""
    for report in (lower, higher):
        if isinstance(report, BaseException):
            return report
    if isinstance(lower, bytes) and isinstance(higher, bytes):
        try:
            return _core.combine(lower, higher)
        except MemoryError as error:
            return error
    if isinstance(lower, int) and isinstance(higher, int):
        return lower + higher
    if lower is None and higher is None:
        return None
    return ValueError("every rank must make the same call, with like arguments")


def portable(error: BaseException) -> BaseException:
    """The error, or a stand-in if it cannot reach another process."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"another rank failed: {error!r}")
    return error


class _MpiRanks(Ranks):
    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self.rank = comm.Get_rank()
        self.has_heard_of_failure = False

    def exchange(self, report: Report) -> Any:
        return self._comm.allreduce(report, op=combine)

    def checked(self, report: Report) -> Any:
        outcome = self.exchange(report)
        if isinstance(outcome, BaseException):
            self.has_heard_of_failure = True
            raise outcome
        return outcome

    def all_reduce(self, message: bytes) -> bytes:
        return bytes(self.checked(message))

    def total_rows(self, own_rows: int) -> int:
        return int(self.checked(own_rows))

    def add(self, words: NDArray[Any]) -> None:
        """The core calls it for long sums, once it knows that no rank has failed."""
        from mpi4py import MPI

        most = 1 << 27  # MPI counts with an int
        for start in range(0, len(words), most):
            self._comm.Allreduce(MPI.IN_PLACE, words[start : start + most])


def over_mpi(function: Callable[..., Any], /, *args: Any, comm: Any, **kwargs: Any) -> Any:
    """A rank that fails meets the others at their next exchange, so none is left waiting."""
    if not hasattr(comm, "Is_inter") or not comm or comm.Is_inter():
        rule = "be an mpi4py intracommunicator"
        raise TypeError(f"{function.__name__}: comm must {rule}, got {comm!r}")
    ranks = _MpiRanks(comm)
    try:
        result = function(*args, comm=ranks, **kwargs)
    except BaseException as error:
        if ranks.has_heard_of_failure:
            raise
        first = ranks.exchange(portable(error))
        if (type(first), first.args) == (type(error), error.args) or portable(error) is not error:
            raise
        raise first from None
    ranks.checked(None)
    return result
