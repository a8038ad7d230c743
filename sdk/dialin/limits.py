"""Stated limits. Input past one is refused; docs/limits.md lists them for users."""

BODY_BYTES = 16 * 2**20
UPLOAD_BYTES = 2 * 2**30
PARAMETERS = 1_000
VALUES = 10_000  # of one ordinal or choice
NESTING = 16  # of conditions, and of lists inside a value
WHOLE_NUMBER = 2**53  # the last integer that every JSON reader keeps exact
TRIALS_PER_CALL = 1_000
REPORTS_PER_TRIAL = 100_000
METRICS = 200  # of one report or result
TEXT = 20_000  # characters kept from the end of an error or of a command's output
FILES_PER_TRIAL = 100
LEASE_SECONDS = 30 * 86_400
WAIT_SECONDS = 60
