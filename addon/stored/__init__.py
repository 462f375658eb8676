"""What Waypose stores in the user's file, and the lookup of the objects that a request names."""
