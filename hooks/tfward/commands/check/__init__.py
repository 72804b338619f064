"""`tfward check`"""
