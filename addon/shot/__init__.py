"""The shot list: its storage, what of it has been keyed and still holds, and planning the rest."""
