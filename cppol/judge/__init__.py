"""The judge: a cheap second opinion that chooses rows for the team. No guarantee rests on it."""
