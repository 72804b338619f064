failed=0
<<policy>>
tfward check <<extends>>--format <<format>> || failed=1
tfward lock --check --modules --format <<format>> || failed=1
tfward lock --check --providers --format <<format>> || failed=1
