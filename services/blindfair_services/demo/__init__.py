"""The whole job on one table, with one program playing the users and both operators.

It uses the public SDK and nothing else.
"""
