"""The array type of the core's annotations."""

from typing import TYPE_CHECKING, Any

import jax

if TYPE_CHECKING:
    # The core takes NumPy and JAX arrays alike, since set-up on the host compiles nothing. The two
    # share no static type, so their shapes in the annotations are for readers.
    type Array = Any
else:
    from jax import Array

__all__ = ["Array", "full_precision"]


def full_precision() -> str | None:
    """For a product in float32. A CPU gives no less, and to ask would slow its vector products."""
    return None if jax.default_backend() == "cpu" else "highest"
