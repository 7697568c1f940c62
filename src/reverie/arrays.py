"""The array type of the core's annotations."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # The core takes NumPy and JAX arrays alike, since set-up on the host compiles nothing. The two
    # share no static type, so their shapes in the annotations are for readers.
    type Array = Any
else:
    from jax import Array

__all__ = ["Array"]
