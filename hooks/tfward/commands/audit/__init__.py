"""`tfward audit`"""
