"""The agents, slash commands and skills that conductor adds to OpenCode, and their installer."""
