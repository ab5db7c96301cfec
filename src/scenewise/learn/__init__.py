"""Small learners on plain arrays."""
