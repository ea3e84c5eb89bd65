"""The domain: tables, and the operations that pages and REST calls share."""
