"""The one path from arguments to result that every method goes through."""
