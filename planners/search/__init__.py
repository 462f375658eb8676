"""The space protocol and the planners over it. Nothing here knows any geometry."""
