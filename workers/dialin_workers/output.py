"""Reads a command's output: `dialin: step=3 value=0.5` is a report, and `dialin: value=0.4` the result."""

import re
from collections import defaultdict

from dialin import limits
from dialin.errors import InvalidRequest, TrialFailed
from dialin.trial import Trial

LINE = re.compile(r"\bdialin:((?:\s+[^\s=]+=\S+)+)\s*$")
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
LONGEST_LINE = 2**20


def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise InvalidRequest(f"--pattern is not a regular expression: {error}.") from None
    if not pattern.groups:
        raise InvalidRequest(r"--pattern needs a group around the number, as in 'loss: (\S+)'.")
    return pattern


class Output:
    def __init__(self, trial: Trial, pattern: re.Pattern[str] | None) -> None:
        self._trial = trial
        self._pattern = pattern
        self._unfinished: dict[int, bytes] = defaultdict(bytes)  # by stream, so that they never mix in a line
        self._tail = b""
        self._result: dict[str, str] = {}
        self._last_report: dict[str, str] = {}

    def feed(self, stream: int, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-limits.TEXT :]
        *lines, rest = re.split(rb"[\r\n]", self._unfinished[stream] + chunk)
        self._unfinished[stream] = rest[-LONGEST_LINE:]
        for line in lines:
            if self._pattern or b"dialin:" in line:
                self._read(COLOUR.sub("", line.decode(errors="replace")))

    def finish(self) -> None:
        """The last line may lack its line break."""
        for stream in [stream for stream, rest in self._unfinished.items() if rest]:
            self.feed(stream, b"\n")

    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    def last_line(self) -> str:
        return self.tail().strip().rpartition("\n")[2][-300:]

    def result(self) -> dict[str, float]:
        """The latest of each name in result lines, over the last report."""
        if not self._result and not self._last_report:
            wanted = (
                f"that matches {self._pattern.pattern!r}" if self._pattern else "like `dialin: value=0.25`"
            )
            raise TrialFailed(f"The command printed no metric. It has to print a line {wanted}.")
        return _numbers(self._last_report | self._result)

    def _read(self, line: str) -> None:
        fields = self._fields(line)
        if "step" not in fields:
            self._result |= fields
            return
        position = _numbers({name: fields.pop(name) for name in ("step", "fold") if name in fields})
        self._last_report = fields
        try:
            found = self._trial.result_fields(_numbers(fields))
            self._trial.report(position["step"], found["value"], found["metrics"], position.get("fold"))  # type: ignore[arg-type]
        except InvalidRequest as error:
            raise TrialFailed(f"The line {line[-200:]!r} is no report. {error}") from None

    def _fields(self, line: str) -> dict[str, str]:
        if self._pattern is None:
            found = LINE.search(line)
            return dict(pair.split("=", 1) for pair in found[1].split()) if found else {}
        found = self._pattern.search(line)
        if found is None:
            return {}
        unnamed = [
            i for i in range(1, self._pattern.groups + 1) if i not in self._pattern.groupindex.values()
        ]
        fields = ({"value": found[unnamed[0]]} if unnamed else {}) | found.groupdict()
        return {name: text for name, text in fields.items() if text is not None}


def _numbers(fields: dict[str, str]) -> dict[str, float]:
    found = {}
    for name, text in fields.items():
        try:
            found[name] = float(text)
        except ValueError:
            raise TrialFailed(f"The command printed {name}={text[:80]!r}, which is not a number.") from None
    return found
