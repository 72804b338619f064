"""Sizes past which input is refused. Each is far above real use; docs/limits.md lists them."""

MIB = 1024 * 1024

FILE_BYTES = 64 * MIB
NESTING = 200
VALUE_CHARS = 16 * 1024
RESPONSE_BYTES = 32 * MIB
PROVIDER_ZIP_BYTES = 2048 * MIB
PROVIDER_UNPACKED_BYTES = 4096 * MIB
MODULE_BYTES = 256 * MIB
DIFF_BYTES = 1 * MIB
ARCHIVE_ENTRIES = 100_000
PATH_CHARS, NAME_CHARS = 1000, 255  # in a package
GIT_SECONDS = 300
DOWNLOAD_SECONDS = 1800
PAUSE_SECONDS = 300  # in a download
RETRY_AFTER_SECONDS = 60
MODULE_CALLS = 10_000  # under one root
PACKAGE_LEVELS = 20


def in_mib(size: int) -> str:
    return f"{size / MIB:,.0f} MiB"
