"""Tables and columns of other libraries, such as polars and Arrow, become those of pandas."""

from typing import Any


def as_pandas(given: Any) -> Any:
    """Convert another library's table or column. Anything else is returned as it is."""
    if isinstance(given, list):
        return given
    # These are slow to load, and a client that only sends lists needs neither.
    import narwhals as nw
    import pandas as pd

    if isinstance(given, pd.DataFrame | pd.Series):
        return given

    def column(series: nw.Series[Any]) -> pd.Series:
        # Without `object`, pandas would make floats of whole numbers that have a gap among them.
        dtype = object if series.null_count() else None
        return pd.Series(series.to_list(), name=series.name, dtype=dtype)

    # Their own `to_pandas` would need pyarrow.
    match found := nw.from_native(given, pass_through=True, allow_series=True):
        case nw.Series():
            return column(found)
        case nw.DataFrame():
            return pd.DataFrame({name: column(found[name]) for name in found.columns})
        case nw.LazyFrame():
            raise ValueError(f"A {type(given).__name__} holds no rows yet. Collect them first.")
    return given
