"""From files to modules, roots and locks."""
