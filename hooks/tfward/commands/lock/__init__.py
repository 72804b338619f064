"""`tfward lock`"""
