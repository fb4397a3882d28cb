"""What is in view, and where, before anything is asked."""
