"""Tickets, the FIFO spool and locks."""
