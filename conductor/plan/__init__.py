"""The plan model, its graph, and readers of other tools' plans."""
