"""Store and edit the shot list, tell which of its steps are up to date, and plan the others."""
