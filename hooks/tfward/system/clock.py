"""Today's date. It is taken in UTC, so that a laptop and CI agree."""

from datetime import UTC, date, datetime


def today() -> date:
    return datetime.now(UTC).date()


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
