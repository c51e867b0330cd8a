"""What this machine offers."""

from warptally import _core


def devices() -> list[str]:
    """The names that ``device=`` accepts here: ``"cpu"``, then ``"cuda:0"`` and so on.

    >>> devices()[0]
    'cpu'
    """
    return _core.devices()


def vector_target() -> str:
    """The instruction set that the CPU kernels use here, such as ``"AVX2"``.

    >>> vector_target().isupper()
    True
    """
    return _core.vector_target()
