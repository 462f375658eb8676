"""The skill of in-betweening: keep what the animator made, and change only what must change."""
