"""The steps that take a workstream or a ticket on. `advance.py` chooses among them."""
