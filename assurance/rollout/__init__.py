"""For a team that is about to change its policy: what it would hold, and what would change."""
