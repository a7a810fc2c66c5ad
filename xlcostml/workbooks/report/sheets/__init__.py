"""The writers of the report's sheets and charts."""
