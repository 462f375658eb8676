"""What hands do: reaching, and coming back to rest."""
