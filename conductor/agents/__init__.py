"""Roles, and the briefs that they are given."""
