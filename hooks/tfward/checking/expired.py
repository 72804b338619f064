"""The ignore comments whose `until=` date has passed."""

from collections.abc import Iterator, Mapping

from tfward.findings.suppressions import Suppression, Suppressions
from tfward.model import Document, Finding
from tfward.system import clock
from tfward.text.redaction import quote


def suppressions(documents: Mapping[str, Document]) -> Iterator[Finding]:
    dated = {path: document for path, document in documents.items() if "until" in document.text.lower()}
    for comment in Suppressions(dated).all():
        if comment.is_expired(clock.today()):
            yield _expired(comment)


def _expired(comment: Suppression) -> Finding:
    until = comment.until or ""
    if comment.last_day:
        message = f"this comment ignored {comment.rule} until {until}, and now suppresses nothing"
        fix = "fix the finding and remove the comment, or agree on a later date"
    else:
        message = f"this comment suppresses nothing, because its until={quote(until)} is not a date"
        fix = "write the last day as YYYY-MM-DD, as in until=2027-03-01"
    return Finding("expired-suppression", comment.span, comment.rule, message, fix, until)
