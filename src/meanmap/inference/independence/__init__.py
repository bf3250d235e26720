"""Do these variables depend on each other?"""
