"""Handing rows to people, and recording their decisions with all that follows from them."""
