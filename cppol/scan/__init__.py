"""The one pass over a night's pool, and what it stores."""
