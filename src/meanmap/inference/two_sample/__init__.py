"""Do these samples differ?"""
