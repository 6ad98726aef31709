"""What follows for operations when an account is set or removed."""
