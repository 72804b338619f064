failed=0
<<policy>>
tfward check <<extends>>--format <<format>> || failed=1
# With an empty base, all that is locked is verified.
tfward lock --check --modules --base <<base>> --format <<format>> || failed=1
tfward lock --check --providers --base <<base>> --format <<format>> || failed=1
