"""`tfward install`"""
