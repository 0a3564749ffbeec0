"""Results as pandas tables."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from .errors import JointwiseError


def data_frame(index_name: str, index: ArrayLike, columns: Mapping[Any, ArrayLike]) -> Any:
    """Keys that are tuples give the columns several levels."""
    try:
        import pandas
    except ImportError:
        raise JointwiseError("to_pandas needs pandas", "Install it with: pip install pandas") from None
    return pandas.DataFrame(dict(columns), pandas.Index(index, name=index_name))
