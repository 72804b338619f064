"""`tfward list`"""
