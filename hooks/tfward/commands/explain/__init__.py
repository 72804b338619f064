"""`tfward explain`"""
