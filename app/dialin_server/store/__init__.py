"""Tables, queries and blob files: the only place with SQL."""
