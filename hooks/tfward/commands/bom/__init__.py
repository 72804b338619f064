"""`tfward bom`"""
