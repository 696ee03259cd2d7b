"""What GitHub says of pull requests, checks and branches."""
