"""`tfward review`"""
