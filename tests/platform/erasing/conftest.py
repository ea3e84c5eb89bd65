from tests.platform.erasing.searching import rest

__all__ = ["rest"]
