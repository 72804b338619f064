"""`tfward pin`"""
