"""Mechanical checks of a change, whatever the gates say.

`findings.py` has what no change may bring without a person's approval, and `concerns.py` what an
agent's may not bring without the reviewer's.
"""
