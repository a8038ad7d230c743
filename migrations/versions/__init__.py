"""One file for each revision of the schema. Revisions are numbered, and sort as text."""
