"""`tfward-lock-kept`: no commit deletes a lock that is still needed."""

from tfward.model import LOCK_NAME, Finding, Span


def removed(lock: Span, restore: str) -> Finding:
    message = "this lock is deleted while its directory still has configuration, which unpins every provider"
    return Finding("lock-removed", lock, LOCK_NAME, message, f"keep it: {restore}")


def module_lock_removed(lock: Span, restore: str) -> Finding:
    message = "the module lock is deleted or switched off, which drops every module's hash and review"
    return Finding("lock-removed", lock, lock.document.name, message, f"keep it: {restore}")
