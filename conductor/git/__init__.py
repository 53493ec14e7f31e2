"""The user's repository: its objects, trees, picks, trailers and conductor's refs."""
