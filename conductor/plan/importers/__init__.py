"""Readers of other tools' plans."""
