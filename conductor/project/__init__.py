"""Setting a project up: what it is built with, the settings to propose, and what is missing."""
