"""`tfward release`, and the hook `tfward-release`"""
