"""From raw findings to a report: severity, suppressions and the baseline."""
