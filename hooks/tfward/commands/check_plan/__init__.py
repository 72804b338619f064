"""`tfward check-plan`"""
