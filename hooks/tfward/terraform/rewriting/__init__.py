"""Changes the source or version of module calls, keeps the layout, and reads the result before it is saved.

rewritten = rewrite(project, {call: replace_source("./vendor/vpc")})
for file in rewritten.files:
    storage.save_edited(file.before, file.after)
"""

from tfward.terraform.rewriting.changes import CallEdit, replace_source
from tfward.terraform.rewriting.files import RewrittenFile
from tfward.terraform.rewriting.planning import Rewritten, rewrite, rewrite_package

__all__ = ["CallEdit", "Rewritten", "RewrittenFile", "replace_source", "rewrite", "rewrite_package"]
