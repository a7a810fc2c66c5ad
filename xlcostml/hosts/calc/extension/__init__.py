"""The code that runs inside LibreOffice: Python 3.8 or later, standard library only.

It converts values and displays results. The engine computes every number, in a separate process.
"""
