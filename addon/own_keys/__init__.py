"""Keep the user's own keys playing between planned motions and after them."""
