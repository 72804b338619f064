"""`tfward diff`"""
