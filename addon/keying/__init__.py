"""Write plans into takes, and take those keys back."""
