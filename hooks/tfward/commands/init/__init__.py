"""`tfward init`"""
