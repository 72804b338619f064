"""`tfward mirror`"""
