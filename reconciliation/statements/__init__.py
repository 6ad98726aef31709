"""Closing the books: comparing a provider's list for a period with what Oncely has on record."""
