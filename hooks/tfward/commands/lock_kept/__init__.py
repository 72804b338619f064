"""The hook `tfward-lock-kept`"""
